/* Text for terminals.  Names come from outside and may hold anything, so they pass through
 * dps_text_put() or dps_text_fit(), which leave no control character in them.  That frees one
 * control byte to carry styles in line, for whoever paints the text to interpret. */
#pragma once

#include "base/slice.h"
#include "base/utf8.h"

enum dps_style {
    DPS_PLAIN,
    DPS_BOLD,
    DPS_DIM,
    DPS_HEADING,
    DPS_SELECTED,
    DPS_ACCENT,
    DPS_GRAPH,
    DPS_ALERT,
    DPS_N_STYLES,
};

/* Followed by 'A' + a style, which holds until the next mark or the end of the line. */
#define DPS_STYLE_MARK '\x01'

enum dps_align {
    DPS_LEFT,
    DPS_RIGHT,
};

/* Like dps_utf8_decode(), but also returns 0 for a character that a page or a picture must not
 * have: a control, a noncharacter, or one that would turn the rest of its line around. */
size_t dps_text_legible(const char *text, uint32_t *code);

/* Whether the locale lets us draw with more than ASCII. */
bool dps_text_unicode(void);

/* Appends 'text' with everything unprintable spelled as \xNN.  Returns its width in columns. */
int dps_text_put(struct dps_buf *buf, const char *text);
int dps_text_width(const char *text);

/* Formats a text and escapes all of it, except that a newline at the end of 'format' calls
 * dps_text_end_line(). */
void dps_text_printf(struct dps_buf *buf, const char *format, ...) DPS_PRINTF(2, 3);

/* Like dps_text_put(), for a slice.  The slice must lie within a NUL-terminated string. */
void dps_text_put_slice(struct dps_buf *buf, struct dps_slice text);

/* Like dps_text_put(), but pads or visibly cuts the text to exactly 'width' columns. */
void dps_text_fit(struct dps_buf *buf, const char *text, int width, enum dps_align align);

/* Like dps_text_put(), but visibly cuts a text that is wider than 'width' columns. */
int dps_text_put_cut(struct dps_buf *buf, const char *text, int width);

/* Appends so many blanks, or none if 'count' is negative. */
void dps_text_pad(struct dps_buf *buf, int count);

void dps_text_style(struct dps_buf *buf, enum dps_style style);

/* Appends 'text', escaped and in 'style', and then returns to the plain style. */
void dps_text_put_styled(struct dps_buf *buf, enum dps_style style, const char *text);

/* Ends a line, without trailing blanks. */
void dps_text_end_line(struct dps_buf *buf);

/* Appends 'styled' with its marks turned into ANSI sequences, or dropped. */
void dps_text_paint(struct dps_buf *buf, const struct dps_buf *styled, bool color);

/* A scratch buffer holds text that is still to be escaped.  This returns its text, which is valid
 * until the next append, and empties it.  A lack of memory stays noted for dps_scratch_free(). */
static inline const char *dps_scratch_take(struct dps_buf *scratch)
{
    const char *text = dps_buf_str(scratch);
    scratch->len = 0;
    return text;
}

/* Frees 'scratch', and marks 'out' as failed if 'scratch' ever ran out of memory. */
static inline void dps_scratch_free(struct dps_buf *scratch, struct dps_buf *out)
{
    out->failed |= scratch->failed;
    dps_buf_free(scratch);
}
