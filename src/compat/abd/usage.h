/* ABD's CPU percentages, which each cover the time since the sample before. */
#pragma once

#include "series/intervals.h"

/* The state of a core's or a process's row: the intervals that no percentage has covered yet. */
struct dps_abd_usage {
    struct dps_row_state state;
    double busy_ns, elapsed_ns;
    int64_t covered_ns;
    bool has_given_percent;
};

/* The weighted mean and the extremes of some values.  All zeros is empty. */
struct dps_abd_spread {
    uint64_t n;
    double sum, weight, min, max;
};

/* Takes an interval, in which the metrics in 'busy' count busy time.  Returns their percentage of
 * themselves and the metrics in 'idle', or of the time that has passed if 'idle' is 0; or NaN if
 * that was not measured.  Also adds it to 'spread', which may be NULL. */
double dps_abd_usage_step(struct dps_abd_usage *usage, const struct dps_interval *interval,
                          uint64_t busy, uint64_t idle, struct dps_abd_spread *spread);

/* Ignores NaN. */
void dps_abd_spread_add(struct dps_abd_spread *spread, double value, double weight);

/* Writes those that have a key; null if there was no value. */
void dps_abd_spread_put(struct dps_buf *buf, const struct dps_abd_spread *spread,
                        const char *mean_key, const char *max_key, const char *min_key);

/* To a thousandth of a point; NaN if 'whole' is 0. */
double dps_abd_percent_of(double part, double whole);
