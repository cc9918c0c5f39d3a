/* Sums of counters as members of a JSON object.  What the dump does not tell is null. */
#pragma once

#include "flow/analysis/groups.h"

void dps_json_sum(struct dps_buf *out, const char *key, unsigned __int128 sum, bool known);
void dps_json_totals(struct dps_buf *out, const struct dps_totals *totals);

/* Its line, counters and text. */
void dps_json_flow(struct dps_buf *out, const struct dps_flow *flow);
