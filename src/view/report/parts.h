/* The parts of a report that its text, its Markdown and its page share. */
#pragma once

#include "render/table_printer.h"
#include "view/report/report.h"

/* The monotonic time at which the recording starts, even if the report covers only a later part. */
static inline int64_t dps_report_zero_ns(const struct dps_report *report)
{
    return -dps_cost_offset_ns(&report->cost, 0);
}

/* Appends the time of the first sample, and "(5.00 s into the recording)" if that applies. */
void dps_report_put_start(struct dps_buf *out, const struct dps_report *report);

/* Appends a paragraph on damage to the recording, and one for each of its warnings. */
void dps_report_put_caveats(struct dps_buf *out, const struct dps_report *report,
                            enum dps_print_format format);

/* Whether followed packets were lost.  That is told by their path, which need not be a finding. */
bool dps_report_has_lossy_path(const struct dps_report *report);

/* Prints the analyses' tables that belong on the first screen, or else all the others.  Text and
 * the page have better ways to show paths, so their table is left out. */
void dps_report_print_tables(const struct dps_report *report,
                             const struct dps_table_printer *printer, bool leading, bool all);
