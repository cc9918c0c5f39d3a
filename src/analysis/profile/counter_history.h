/* How a counter rose from reading to reading, and what that says about the times in which a
 * function ran.  Between two readings nobody knows when it rose, so the answer is a range. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct dps_time_range {
    int64_t from_ns, to_ns;
};

typedef DPS_ARRAY(struct dps_time_range) dps_stretches;

/* Sorts them, and joins those that overlap. */
void dps_stretches_unite(dps_stretches *stretches);

/* The intervals in which it rose, or was reset.  All zeros is empty. */
struct dps_counter_history {
    DPS_ARRAY(struct dps_rise) rises;
    double total;
    size_t n_resets;
    bool ran;    /* It has had an interval.  Until then nothing is known. */
    bool scaled; /* It was multiplexed, so its rises are estimates themselves. */
};

/* 'amount' is NaN for a reset.  Intervals come in order; one that repeats the last adds to it.
 * False if memory ran out. */
bool dps_counter_history_add(struct dps_counter_history *meter, struct dps_time_range interval,
                             double amount);

struct dps_amount {
    double least; /* Of the intervals that lie wholly within. */
    double most;  /* Of those that are touched; NaN if one has a reset. */

    /* Each interval's in proportion to the overlap.  NaN where the range is too wide for that. */
    double estimate;
};

/* Both lists are united, and 'possible' includes 'certain'. */
struct dps_amount dps_counter_history_during(const struct dps_counter_history *meter,
                                             const dps_stretches *certain,
                                             const dps_stretches *possible);

void dps_counter_history_free(struct dps_counter_history *meter);
