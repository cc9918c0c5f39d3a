/* What the summary in text and the one in JSON share. */
#pragma once

#include "ovs/flow/analysis/summary.h"
#include "ovs/flow/view/view.h"

/* Appends what a table, a cookie, a mask and so on is called, not yet escaped. */
void dps_put_part_name(struct dps_buf *buf, const struct dps_dump *dump, enum dps_aspect aspect,
                       const struct dps_summary_part *part);
