/* Scales each interval of a multiplexed count by its own times.  Private to intervals.c. */
#pragma once

#include "metric/block.h"
#include "series/scaling.h"

/* Room for one row's values. */
typedef uint64_t dps_values_room[1 + DPS_MAX_METRICS];

/* Returns 'values' with the estimate in place of the count.  That is absent after an interval in
 * which it never ran, and the next estimate then covers both. */
const struct dps_values *dps_scaler_step(struct dps_scaler *scaler, const struct dps_table *table,
                                         const struct dps_values *values, dps_values_room room);

/* What the count would have risen by in its present wait, at the pace at which it last ran. */
uint64_t dps_scaler_estimate_wait(const struct dps_scaler *scaler);
