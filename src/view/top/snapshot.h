/* The model's present as text or JSON, for scripts and pipes. */
#pragma once

#include "series/live.h"

/* Every tab, with style marks.  Fields are left out to fit 'width'. */
void dps_snapshot_text(struct dps_buf *out, const struct dps_live *live, const char *host,
                       int width);

/* One object on one line, with every series. */
void dps_snapshot_json(struct dps_buf *out, const struct dps_live *live, const char *host);
