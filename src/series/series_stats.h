/* The statistics of one series, gathered a reading at a time. */
#pragma once

#include "series/counter.h"
#include "series/sketch.h"

/* Of a counter's rates per second, or of a gauge's values.  What is unknown is NaN. */
struct dps_summary {
    uint64_t n_samples;
    uint64_t n_resets;
    bool has_total; /* A counter whose increase was measured. */
    uint64_t total;
    double mean, min, p50, p95, p99, peak;
    bool exact; /* Else the percentiles are within 0.4%. */

    /* Of the count of a scaled table. */
    bool is_scaled, is_estimate, never_ran;
};

struct dps_rate_window {
    double increase;
    int64_t ns;
};

/* All zeros is an empty tally. */
struct dps_series_stats {
    uint64_t n_samples, n_resets;
    bool has_last, has_total;
    struct dps_counter counter;
    int64_t last_ns;
    uint64_t total;

    struct dps_rate_window all; /* For a gauge, 'increase' is the sum of its values. */

    /* A full window waits for the next to fill, because a remainder at the end joins it. */
    struct dps_rate_window full, filling;
    struct dps_sketch sketch;
};

/* Says that a counter stood at zero at 'time_ns'. */
void dps_series_stats_start_at_zero(struct dps_series_stats *tally, int64_t time_ns);

/* Says that a fresh tally's counter has not moved in the 'n_intervals' before, which took 'ns'. */
void dps_series_stats_begin_with_zeros(struct dps_series_stats *tally, uint64_t n_intervals,
                                       int64_t ns);

/* Says that the next reading has nothing to do with the last.  False if memory ran out. */
bool dps_series_stats_interrupt(struct dps_series_stats *tally, const struct dps_metric *metric);

/* These return false if memory ran out.  A row has a tally for each metric in 'chosen'.  Finishing
 * frees a tally's memory. */
bool dps_series_stats_add(struct dps_series_stats *tallies, const struct dps_table *table,
                          uint64_t chosen, const struct dps_values *values,
                          const struct dps_frame *frame);
bool dps_series_stats_finish(struct dps_series_stats *tally, const struct dps_metric *metric,
                             struct dps_summary *summary);
