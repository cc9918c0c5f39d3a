/* The rows of one table that a scrape gets, and an account of the others.  It is constant once it
 * is made, so that it can be rendered while the sampler makes the next. */
#pragma once

#include "metric/block.h"

/* Until every scraper has had the snapshot 'serial', the row at 'index' shows older values. */
struct dps_hold {
    size_t index;
    uint64_t serial;
};

struct dps_snapshot {
    atomic_uint refs;
    uint64_t serial; /* Rises with each snapshot of any table. */

    /* First the live rows, in order of id; then those that have ended; then the expected ones. */
    struct dps_block block;
    size_t n_live, n_expected;
    DPS_ARRAY(struct dps_hold) holds;
    DPS_ARRAY(uint64_t) held_words; /* A struct dps_values for each hold. */

    int64_t time_ns, period_ns;

    /* For each metric: the series that are left out now, and what a counter's series have risen by
     * while they were. */
    uint64_t n_omitted[DPS_MAX_METRICS];
    uint64_t omitted_increase[DPS_MAX_METRICS];
    uint64_t capped_serial; /* Of the table's first snapshot that left any out, or 0. */
};

/* Has room for 'n_rows', and one reference.  NULL if memory ran out. */
struct dps_snapshot *dps_snapshot_new(const struct dps_table *table, size_t n_rows);

/* Returns the copy of 'values', or NULL if memory ran out. */
struct dps_values *dps_snapshot_add(struct dps_snapshot *snapshot, struct dps_row *row,
                                    const struct dps_values *values);

/* Gives each live row that has no value those that it had in 'before'. */
void dps_snapshot_carry_over(struct dps_snapshot *snapshot, const struct dps_snapshot *before);

/* Adds a hold, in which those of 'older' replace the row's values.  False if memory ran out. */
bool dps_snapshot_hold(struct dps_snapshot *snapshot, size_t index, const struct dps_values *older,
                       uint64_t serial);

static inline struct dps_values *dps_snapshot_held(const struct dps_snapshot *snapshot, size_t hold)
{
    return (struct dps_values *)&snapshot->held_words
        .at[hold * dps_table_stride(snapshot->block.table)];
}

/* Takes NULL. */
void dps_snapshot_unref(struct dps_snapshot *snapshot);
