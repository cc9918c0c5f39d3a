/* Writes text in looks, for a terminal or in HTML, and keeps it text in both. */
#pragma once

#include "ovs/flow/style/theme.h"

/* How a piece of text is written.  All zeros is plain. */
struct dps_ink {
    dps_look_id look;
    uint16_t tint; /* 1 + a colour in place of the look's: of 256, or in HTML a hue. */
    bool marked, bold;
};

/* Set 'buf', and 'theme' unless the text is to stay plain. */
struct dps_pen {
    struct dps_buf *buf;
    const struct dps_theme *theme;
    struct dps_ink ink; /* What is in effect at the end of 'buf'. */
};

void dps_pen_write(struct dps_pen *pen, struct dps_ink ink, struct dps_slice text);

/* Ends the ink, as is due at the end of a line and before a tag. */
void dps_pen_lift(struct dps_pen *pen);

/* An ink that is the same wherever that cookie or recirculation id is. */
struct dps_ink dps_pen_ink_of_id(const struct dps_pen *pen, uint64_t id);

static inline bool dps_pen_is_html(const struct dps_pen *pen)
{
    return pen->theme && pen->theme->medium == DPS_HTML;
}

static inline struct dps_ink dps_pen_plain(const struct dps_pen *pen)
{
    return (struct dps_ink){ pen->theme ? pen->theme->plain : 0 };
}
