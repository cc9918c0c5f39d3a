/* Tables whose rows are not worth a curve or a line each. */
#pragma once

#include "base/names.h"
#include "metric/follow.h"

/* Whether 'table' is this one of the follow source, as a recording may have it. */
bool dps_table_is_follow(const struct dps_table *table, enum dps_follow_table which);

/* Whether each row is a mere piece of something that an analysis puts together: a bucket of a
 * histogram, or a part of a path. */
bool dps_table_is_detail(const struct dps_table *table);

/* Whether its rows have only their labels to tell: it annotates another table, or its one metric is
 * always 1, as with the names of namespaces. */
bool dps_table_is_notes(const struct dps_table *table);

/* The metrics that 'patterns' has by their very names. */
uint64_t dps_table_select_named(const struct dps_table *table, const dps_names *patterns);

/* As dps_table_select(), for views that go row by row: they show details only if those are named.
 */
uint64_t dps_table_select_shown(const struct dps_table *table, const dps_names *patterns);
