/* What a tracker keeps of each row. */
#pragma once

#include "series/counter.h"
#include "view/chart/track.h"

struct dps_plot_window {
    int64_t start_ns, end_ns;
    double amount, weight;
};

struct dps_plot_track {
    /* As in a tally, a full window waits for the next, because a remainder at the end joins it. */
    struct dps_plot_window filling, full;
    double amount, weight;
    double *histogram;
    struct dps_polyline line;
};

struct dps_plot_row {
    struct dps_row_state member;
    struct dps_plot_track
        *tracks; /* One for each measure; NULL while the row has shown only zeros. */
    int64_t quiet_since_ns;
    int64_t last_ns;
    uint64_t seen, present;
    struct dps_counter counters[]; /* A scaler follows, in a scaled table. */
};

/* Rows are ranked by their totals, and where there is no such thing, by their means. */
static inline double dps_plot_track_score(const struct dps_plot_track *track,
                                          const struct dps_measure *measure)
{
    bool adds_up = measure->shape != DPS_SHAPE_LEVEL && !measure->per;
    return adds_up ? track->amount : track->weight > 0 ? track->amount / track->weight : 0;
}
