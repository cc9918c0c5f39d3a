/* The report's largest table: the statistics of every series.  It is streamed, in any format. */
#pragma once

#include "render/table_printer.h"
#include "view/report/report.h"

/* Prints a table for each of the recording's tables, and then the notes on how to read them.  In
 * JSON there are only the rows.  'printer' must write into 'out', which is drained between rows.
 * Unless 'all' is set, the series that stayed at zero are left out. */
int dps_report_print_series(const struct dps_report *report, bool all,
                            struct dps_table_printer printer, struct dps_output *out,
                            struct dps_error *err);
