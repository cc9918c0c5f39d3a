/* The model's present as text or JSON, for scripts and pipes. */
#pragma once

#include "view/top/findings.h"

/* The findings and every tab, with style marks.  Fields are left out to fit 'width'. */
void dps_snapshot_text(struct dps_buf *out, const struct dps_live *live,
                       const struct dps_live_findings *findings, const char *host, int width);

/* One object on one line, with every series and the findings. */
void dps_snapshot_json(struct dps_buf *out, const struct dps_live *live,
                       const struct dps_live_findings *findings, const char *host);
