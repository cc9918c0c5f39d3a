/* Which rows a chart will show is known only at the end.  So all are followed, but when a table's
 * points go beyond the budget, only those that lead at the time keep their detail. */
#pragma once

#include "view/chart/track.h"

/* How many points a curve may have unless it leads. */
unsigned dps_budget_limit(const struct dps_tracker *tracker);

/* Notes that each of 'n_rows' has had a reading, and now and then shares the points out anew. */
void dps_budget_spend(struct dps_tracker *tracker, size_t n_rows);
