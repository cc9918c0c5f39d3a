/* Chooses which readings of one counter on one CPU become rows.  KernMLOps subtracts from each row
 * the one before, and zeros from the first.  It then divides by the increases of the time enabled
 * and of the time running, so both must rise in every row. */
#pragma once

#include "series/trace_events.h"

#define DPS_NS_PER_US 1000

/* The columns of a row, with times that are not yet cut to microseconds. */
struct dps_kernmlops_row {
    uint64_t cpu, pid, tid;
    int64_t time_ns;
    uint64_t count, enabled_ns, running_ns;
};

/* All zeros is one without a reading.  Free its intervals after use. */
struct dps_kernmlops_series {
    struct dps_intervals intervals;
    struct dps_kernmlops_row row;     /* What the readings add up to. */
    struct dps_kernmlops_row written; /* The latest row that was given out. */
};

/* These return the row to write, or NULL if there is none.  What a reading without a row has
 * counted is in the next row, which may be the one that the end gives.  'run' is as in the latest
 * block.  If memory runs out, 'intervals.failed' is set. */
const struct dps_kernmlops_row *
dps_kernmlops_series_add(struct dps_kernmlops_series *series,
                         const struct dps_perf_sample_event *reading, uint64_t run,
                         int64_t time_ns);
const struct dps_kernmlops_row *dps_kernmlops_series_end(struct dps_kernmlops_series *series);
