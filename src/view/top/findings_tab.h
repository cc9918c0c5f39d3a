/* Shows the findings: all of them in a tab, and the gravest as headlines above the first tab. */
#pragma once

#include "view/top/tab.h"

extern const struct dps_tab_layout dps_findings_layout;

/* Appends a line for each of the first 'n' findings. */
void dps_findings_put_headlines(struct dps_buf *out, const struct dps_live_findings *findings,
                                size_t n, int width);
