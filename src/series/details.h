/* Tables whose rows say nothing one by one. */
#pragma once

#include "metric/follow.h"

/* Whether 'table' is this one of the follow source, as a recording may have it. */
bool dps_table_is_follow(const struct dps_table *table, enum dps_follow_table which);

/* Whether each row is a mere piece of something that an analysis puts together: a bucket of a
 * histogram, or a part of a path.  Views that go row by row leave such a table out unless they are
 * asked for its metrics. */
bool dps_table_is_detail(const struct dps_table *table);
