/* What a tracker keeps of each row. */
#pragma once

#include "series/rate_window.h"
#include "view/chart/chart.h"

/* The sums of a window.  Its value is the amount divided by the weight. */
enum {
    DPS_PLOT_AMOUNT,
    DPS_PLOT_WEIGHT,
    DPS_PLOT_SUMS,
};

/* One measure of one row. */
struct dps_plot_track {
    DPS_RATE_WINDOW(DPS_PLOT_SUMS) window;
    double amount, weight; /* Over the row's life. */
    double *histogram;
    struct dps_polyline line;
};

struct dps_plot_row {
    struct dps_row_state state;

    /* One for each measure.  It is NULL while the row has shown only zeros, which the metrics in
     * 'quiet' have done since 'quiet_since_ns'. */
    struct dps_plot_track *tracks;
    uint64_t quiet;
    int64_t quiet_since_ns;
};

/* Rows are ranked by their totals, and where there is no such thing, by their means. */
static inline double dps_plot_track_score(const struct dps_plot_track *track,
                                          const struct dps_measure *measure)
{
    bool adds_up = measure->shape != DPS_SHAPE_LEVEL && !measure->per;
    return adds_up ? track->amount : track->weight > 0 ? track->amount / track->weight : 0;
}
