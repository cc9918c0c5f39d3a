/* Writes escaped text in a theme's looks, as ANSI sequences or as HTML.  The few styles of
 * render/text.h are not enough for ovs-flowviz's style files, which have 256 colours. */
#pragma once

#include "ovs/flow/style/theme.h"

/* How a piece of text is written.  All zeros is plain. */
struct dps_ink {
    dps_look_id look;
    uint16_t tint; /* If not 0, 1 + the colour (in HTML, the hue) that replaces the look's. */
    bool marked, bold;
};

/* Set 'buf', and 'theme' unless the text is to stay plain. */
struct dps_pen {
    struct dps_buf *buf;
    const struct dps_theme *theme;
    struct dps_ink ink; /* What is in effect at the end of 'buf'. */
};

void dps_pen_write(struct dps_pen *pen, struct dps_ink ink, struct dps_slice text);

/* Returns to plain text.  Call it at the end of a line, and before writing a tag. */
void dps_pen_lift(struct dps_pen *pen);

/* Returns the ink of a cookie or a recirculation id, which depends only on its value. */
struct dps_ink dps_pen_ink_of_id(const struct dps_pen *pen, uint64_t id);

static inline bool dps_pen_is_html(const struct dps_pen *pen)
{
    return pen->theme && pen->theme->medium == DPS_HTML;
}

static inline struct dps_ink dps_pen_plain(const struct dps_pen *pen)
{
    return (struct dps_ink){ pen->theme ? pen->theme->plain : 0 };
}
