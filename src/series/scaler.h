/* A count that is taken only for a part of the time, as when there are more perf events than the
 * hardware has counters, is scaled up to an estimate.  series/intervals.h does that, and views read
 * here how far a count is an estimate. */
#pragma once

#include "metric/block.h"

/* One row of a table with DPS_TABLE_SCALED.  All zeros is a fresh one. */
struct dps_scaler {
    uint64_t count; /* The latest, raw. */

    uint64_t base[DPS_SCALED_RUNNING + 1]; /* The latest reading that gave an estimate. */
    uint64_t added;                        /* What scaling has added to the count up to there. */
    uint64_t waiting_ns;                   /* The time that the event has waited since. */
    double pace;                           /* Events per ns during its latest turn. */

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

/* The rest is for intervals.c.  This replaces the count in 'values' by its estimate, for which each
 * interval is scaled by its own times.  The estimate is absent after an interval in which the count
 * never ran, and the next estimate then covers both. */
void dps_scaler_step(struct dps_scaler *scaler, struct dps_values *values);

/* What the count would have risen by in its present wait, at the pace at which it last ran. */
uint64_t dps_scaler_estimate_wait(const struct dps_scaler *scaler);
