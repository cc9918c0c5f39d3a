/* Keeps text from outside from becoming markup. */
#pragma once

#include "base/slice.h"

/* For HTML, SVG and Graphviz's HTML labels, in text or between double quotes.  Controls and bytes
 * that are not UTF-8 are spelled as \xNN. */
void dps_markup_put(struct dps_buf *buf, struct dps_slice text);

/* These append 'text', escaped, between two pieces of markup. */
void dps_html_put(struct dps_buf *buf, const char *before, const char *text, const char *after);
void dps_markdown_put(struct dps_buf *buf, const char *before, const char *text, const char *after);

/* Appends 'bytes' in Base64, with padding. */
void dps_base64_put(struct dps_buf *buf, struct dps_slice bytes);
