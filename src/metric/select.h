/* Choosing metrics by name. */
#pragma once

#include "base/names.h"
#include "metric/table.h"

/* A pattern is a shell pattern for the whole name, or a source's name, which stands for all of its
 * metrics. */
bool dps_metric_matches(const char *pattern, const char *name);

/* The mask of the metrics that match any of 'patterns'; all of them if there is none. */
uint64_t dps_table_select(const struct dps_table *table, const dps_names *patterns);

/* The mask of the metrics with these names, which are separated by blanks; 0 for NULL. */
uint64_t dps_metrics_named(const struct dps_table *table, const char *names);
