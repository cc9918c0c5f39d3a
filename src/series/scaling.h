/* A count that is taken only for a part of the time, as when there are more perf events than the
 * hardware has counters, is scaled up to an estimate.  series/intervals.h does that, and views read
 * here how far a count is an estimate. */
#pragma once

#include "metric/table.h"

/* One row of a table with DPS_TABLE_SCALED.  All zeros is a fresh one. */
struct dps_scaler {
    uint64_t count; /* The latest, raw. */

    uint64_t base[DPS_SCALED_RUNNING + 1]; /* The latest reading that gave an estimate. */
    uint64_t added;                        /* What scaling has added to the count up to there. */
    uint64_t waiting_ns;                   /* How long it has been enabled since, and not run. */
    double pace;                           /* Its count for each ns that it last ran. */

    /* Since the first reading, which is where totals start. */
    uint64_t enabled_ns, running_ns;

    bool has_begun, has_count;
    bool is_estimate; /* Of the latest interval. */
};

/* A recording may claim the flag for any table. */
static inline bool dps_table_is_scaled(const struct dps_table *table)
{
    return table->flags & DPS_TABLE_SCALED && table->n_labels &&
           table->n_metrics > DPS_SCALED_RUNNING && table->metrics->kind == DPS_COUNTER;
}

static inline bool dps_scaler_total_is_estimate(const struct dps_scaler *scaler)
{
    return scaler->running_ns < scaler->enabled_ns;
}

static inline bool dps_scaler_never_ran(const struct dps_scaler *scaler)
{
    return scaler->enabled_ns && !scaler->running_ns;
}
