/* A tab with a layout of its own.  All other tabs are pages of grids: see page.h. */
#pragma once

#include "view/top/findings.h"

struct dps_tab {
    const struct dps_live *live;
    const struct dps_live_findings *findings;
    const char *name, *search;
    int width;
    size_t height; /* 0 in a snapshot, which has every line and no cursor. */

    /* Set by dps_tab_choose_layout(). */
    const struct dps_tab_layout *layout;
    void *state;                   /* The layout's own, which starts as zeros. */
    const struct dps_panel *panel; /* Whose age is shown; may be NULL. */
};

struct dps_tab_layout {
    /* Appends 'height' lines.  Running out of memory sets the buffer's 'failed'. */
    void (*draw)(const struct dps_tab *tab, struct dps_buf *out);

    /* Appends the status line, without its end.  It follows a drawing. */
    void (*put_status)(const struct dps_tab *tab, struct dps_buf *out);

    /* False if the key is not one of the layout's. */
    bool (*take_key)(const struct dps_tab *tab, int key);

    const char *key_hints[5][2]; /* For the last line: each a key and its action. */
};
