/* What the files of the page share. */
#pragma once

#include "render/markup.h"
#include "view/chart/run.h"

/* The files in assets/, and the digests by which the page's policy admits them. */
extern const char dps_asset_report_css[], dps_asset_report_js[], dps_asset_controls_html[];
extern const char dps_digest_report_css[], dps_digest_report_js[];

/* Says which run something is of, if there are several. */
void dps_html_put_run(struct dps_buf *buf, const struct dps_run *run);

void dps_html_put_charts(struct dps_buf *buf, const struct dps_run *runs, size_t n_runs);
void dps_html_put_tables(struct dps_buf *buf, const struct dps_report *report, bool leading);
void dps_html_put_series(struct dps_buf *buf, const struct dps_report *report, bool all);
