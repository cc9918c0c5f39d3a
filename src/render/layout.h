/* Fits the report's text into the width of a terminal or a ticket. */
#pragma once

#include "render/result_table.h"

#define DPS_PAGE_WIDTH 80

/* Breaks the long lines that 'out' has from 'start' on, at blanks where it can.  They are safe text
 * with style marks; what is carried over gets 'indent' blanks and keeps its style. */
void dps_layout_wrap(struct dps_buf *out, size_t start, int indent);

/* Appends 'lead', then text from anywhere, as a wrapped paragraph. */
void dps_layout_paragraph(struct dps_buf *out, const char *lead, const char *text, int indent);

/* Unless 'all' is set, only the first rows. */
void dps_layout_table(struct dps_buf *out, const struct dps_result_table *result, bool all);
