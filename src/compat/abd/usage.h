/* ABD's CPU percentages, which each cover the time since the sample before. */
#pragma once

#include "series/counter.h"

/* All zeros is one that has had no reading. */
struct dps_abd_usage {
    bool has_base, has_told;
    uint64_t busy_ns, elapsed_ns;
    int64_t time_ns;
};

struct dps_abd_percent {
    double value; /* NaN if it was not measured. */
    int64_t covered_ns;
};

/* Takes a reading of the two cumulative times.  'metric' says how coarsely they move. */
struct dps_abd_percent dps_abd_usage_step(struct dps_abd_usage *usage, uint64_t busy_ns,
                                          uint64_t elapsed_ns, const struct dps_metric *metric,
                                          const struct dps_frame *frame);

/* All zeros is empty. */
struct dps_abd_spread {
    uint64_t n;
    double sum, weight, min, max;
};

/* Ignores NaN. */
void dps_abd_spread_add(struct dps_abd_spread *spread, double value, double weight);

/* Writes those that have a key; null if there was no value. */
void dps_abd_spread_put(struct dps_buf *buf, const struct dps_abd_spread *spread,
                        const char *mean_key, const char *max_key, const char *min_key);

/* To a thousandth of a point; NaN if 'whole' is 0. */
double dps_abd_percent_of(double part, double whole);
