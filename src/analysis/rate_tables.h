/* Tables of the busiest interfaces, ports, flows and entries, by their descriptors' columns. */
#pragma once

#include "render/result_table.h"
#include "series/stats.h"

/* Adds the tables in which something has 'moved', or else those in which nothing has.  It leaves
 * out the sources for which an analysis has a table. */
void dps_describe_rates(struct dps_result_tables *results, const struct dps_stats *stats,
                        bool moved);
