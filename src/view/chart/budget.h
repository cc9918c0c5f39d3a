/* Which rows a chart will show is known only at the end.  So all are followed, but when a table's
 * points go beyond the budget, only those that lead at the time keep their detail. */
#pragma once

#include "view/chart/row.h"

/* All zeros is a fresh one. */
struct dps_plot_budget {
    unsigned coarseness; /* How often the points of the lesser rows have been halved. */
    size_t n_unreviewed; /* The values that have been added since the points were shared out. */
};

/* How many points a curve may have unless it leads. */
unsigned dps_budget_limit(const struct dps_plot_budget *budget);

/* Notes that each of 'rows' has had a reading, and now and then shares the points out anew. */
void dps_budget_spend(struct dps_plot_budget *budget, const struct dps_intervals *rows,
                      const dps_measures *measures);
