/* The report as one HTML page that needs nothing else: findings, charts, tables.  All of its text
 * is written here, escaped; the script only draws, and reads numbers from attributes. */
#pragma once

#include "view/chart/run.h"

/* Unless 'all' is set, the tables leave out the series that stayed at zero. */
int dps_page_write_report(const struct dps_run *runs, size_t n_runs, bool all,
                          struct dps_output *out, struct dps_error *err);
