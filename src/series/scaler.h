/* Makes an estimate of a count that was taken only for a part of the time, as when more events than
 * the hardware has counters take turns.  Each interval is scaled by its own times. */
#pragma once

#include "metric/block.h"

/* One row of a table with DPS_TABLE_SCALED.  All zeros is a fresh one. */
struct dps_scaler {
    bool has_count;
    uint64_t count; /* The latest, raw. */

    uint64_t base[DPS_SCALED_RUNNING + 1]; /* The latest reading that gave an estimate. */
    uint64_t added;                        /* What scaling has added to the count up to there. */
    uint64_t waiting_ns;                   /* How long it has been enabled since, and not run. */
    double pace;                           /* Its count for each ns that it last ran. */
    bool is_estimate;                      /* Of the latest interval. */

    /* Since the first reading, which is where totals start. */
    bool has_begun;
    uint64_t enabled_ns, running_ns;
};

/* Room for one row's values. */
typedef uint64_t dps_values_room[1 + DPS_MAX_METRICS];

/* A recording may claim the flag for any table. */
static inline bool dps_table_is_scaled(const struct dps_table *table)
{
    return table->flags & DPS_TABLE_SCALED && table->n_labels &&
           table->n_metrics > DPS_SCALED_RUNNING && table->metrics->kind == DPS_COUNTER;
}

/* Returns 'values' with the estimate in place of the count.  That is absent after an interval in
 * which it never ran, and the next estimate then covers both. */
const struct dps_values *dps_scaler_step(struct dps_scaler *scaler, const struct dps_table *table,
                                         const struct dps_values *values, dps_values_room room);

static inline bool dps_scaler_total_is_estimate(const struct dps_scaler *scaler)
{
    return scaler->running_ns < scaler->enabled_ns;
}

static inline bool dps_scaler_never_ran(const struct dps_scaler *scaler)
{
    return scaler->enabled_ns && !scaler->running_ns;
}

/* 'total' and the estimate for a wait at the end, which no later interval covers. */
uint64_t dps_scaler_complete(const struct dps_scaler *scaler, uint64_t total);
