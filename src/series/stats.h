/* Statistics for every series of a stream.  Memory goes with the series, and not with the frames.
 */
#pragma once

#include "base/names.h"
#include "series/intervals.h"

/* The statistics of a counter's rates per second, or of a gauge's values.  The unknown is NaN. */
struct dps_summary {
    uint64_t n_samples;
    uint64_t n_resets;
    uint64_t total;
    double mean, min, p50, p95, p99, peak;
    bool has_total; /* It is a counter whose increase was measured. */
    bool exact;     /* Otherwise the percentiles are within 0.4%. */

    /* These are about the count of a scaled table. */
    bool is_scaled, is_estimate, never_ran;
};

/* A row that has ended. */
struct dps_stats_row {
    struct dps_row *row;
    struct dps_summary summaries[]; /* For each chosen metric of its table, in order. */
};

struct dps_stats_table {
    struct dps_intervals intervals;
    uint64_t chosen;                        /* The metrics that we gather. */
    DPS_ARRAY(struct dps_stats_row *) rows; /* After dps_stats_finish(): all, by label. */
};

/* All zeros, but for 'metrics', is a fresh one. */
struct dps_stats {
    const dps_names *metrics; /* Shell patterns. */
    DPS_MAP(struct dps_stats_table) tables;
    int64_t start_ns;
    bool out_of_memory;
};

void dps_stats_add(struct dps_stats *stats, const struct dps_frame *frame);
int dps_stats_finish(struct dps_stats *stats, struct dps_error *err);
void dps_stats_free(struct dps_stats *stats);
