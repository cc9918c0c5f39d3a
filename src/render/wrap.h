/* Breaks long lines of terminal text.  The text must be escaped already (render/text.h).  It may
 * hold style marks or ANSI sequences, and a style carries over to the next line. */
#pragma once

#include "base/slice.h"

/* The width of text that may be pasted into a ticket. */
#define DPS_PAGE_WIDTH 80

struct dps_wrap_opts {
    int width;
    int indent;         /* The columns that precede the text of each continuation line. */
    const char *margin; /* What fills those columns, or NULL for blanks. */

    /* The text is a flow or the like: it may break after any comma, and keeps all its blanks.
     * Prose breaks only at a blank, which is dropped. */
    bool is_code;
};

void dps_wrap(struct dps_buf *out, const char *text, const struct dps_wrap_opts *opts);

/* Wraps the prose that 'out' holds from offset 'start' on.  A 'width' of 0 leaves it as it is. */
void dps_wrap_since(struct dps_buf *out, size_t start, int width, int indent);

/* Escapes 'text', and appends it after 'lead' as a wrapped paragraph. */
void dps_wrap_paragraph(struct dps_buf *out, const char *lead, const char *text, int width,
                        int indent);
