/* The charts of the report's page. */
#pragma once

#include "view/chart/run.h"

/* The last component of the recording's path, not escaped. */
const char *dps_html_run_name(const struct dps_run *run);

/* Appends a badge that says which run something belongs to, if there are several. */
void dps_html_put_run(struct dps_buf *buf, const struct dps_run *run);

void dps_html_put_charts(struct dps_buf *buf, const struct dps_run *runs, size_t n_runs);
