/* Scrolls a tab that is plain text. */
#pragma once

#include "view/top/tab.h"

/* The state of such a tab. */
struct dps_scroll {
    size_t first_line;
    bool has_more; /* Below the lines that were last drawn. */
};

/* Appends the lines of 'text' that are in view, and frees it.  A snapshot gets all of them, and
 * then the status line. */
void dps_scroll_draw(const struct dps_tab *tab, struct dps_buf *text, struct dps_buf *out);

/* Begins the status line, and leaves its style dim. */
void dps_scroll_put_status(const struct dps_tab *tab, struct dps_buf *out);

bool dps_scroll_take_key(const struct dps_tab *tab, int key);
