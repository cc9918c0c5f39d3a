/* What the summary in text and the one in JSON share. */
#pragma once

#include "ovs/flow/analysis/summary.h"
#include "ovs/flow/view/view.h"
#include "render/units.h"

/* Appends what a table, a cookie, a mask and so on is called, not yet escaped. */
void dps_put_part_name(struct dps_buf *buf, const struct dps_dump *dump, enum dps_aspect aspect,
                       const struct dps_summary_part *part);

/* "1 NOUN", "1,234 NOUNs". */
void dps_put_count(struct dps_buf *out, unsigned __int128 count, const char *noun);
