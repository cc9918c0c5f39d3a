/* Follows the rows of one table from block to block, and turns their intervals into curves. */
#pragma once

#include "view/chart/budget.h"

/* All zeros, but for the table, the measures and 'start_ns', is a fresh one. */
struct dps_tracker {
    struct dps_intervals intervals;
    dps_measures measures;

    /* One for each measure; a scaled table has such a set for each event. */
    DPS_ARRAY(struct dps_chart) charts;
    struct dps_intern events;

    int64_t start_ns; /* Of the stream. */
    struct dps_plot_budget budget;
    bool is_slow;
    bool out_of_memory;
};

void dps_tracker_add(struct dps_tracker *tracker, const struct dps_frame *frame,
                     const struct dps_block *block);

/* Offers the rows that are left to the charts, which the caller may then take. */
void dps_tracker_finish(struct dps_tracker *tracker);
void dps_tracker_free(struct dps_tracker *tracker);
