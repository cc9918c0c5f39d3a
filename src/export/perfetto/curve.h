/* One series as a counter track.  Perfetto holds a track's value until the next, so a rate stands
 * at the start of the time over which it was measured, a value that repeats is not written, and NaN
 * (NULL in its SQL) marks where nothing is known. */
#pragma once

#include "export/perfetto/trace.h"
#include "series/rate_window.h"

/* All zeros is a curve that has not begun. */
struct dps_curve {
    uint64_t track : 62; /* It is 0 until there is more to show than zeros. */
    bool at_zero : 1, has_rate : 1;
    union {
        int64_t zero_since_ns; /* Before it has a track, and if 'at_zero': when the zeros began. */
        double shown;          /* Once it has a track: the latest value there. */
    };
    DPS_RATE_WINDOW(1) window; /* A gauge uses only its end, for the time of its latest level. */
};

/* What the curves of a row are drawn with.  The row has one for each metric that 'intervals'
 * follows. */
struct dps_pf_pen {
    struct dps_intervals intervals;
    struct dps_pf_trace *trace;
    uint64_t named; /* The metrics that get a track even if they stay at zero. */

    /* Returns the uuid of a new track for a curve of the row that is being drawn. */
    uint64_t (*make_track)(struct dps_pf_pen *pen, const struct dps_metric *metric);
};

/* Appends what a curve of 'metric' is measured in, in brackets. */
void dps_curve_put_unit(struct dps_buf *name, const struct dps_metric *metric);

void dps_curves_add(struct dps_curve *curves, struct dps_pf_pen *pen,
                    const struct dps_interval *interval);

/* Says that the row has ended by 'time_ns'. */
void dps_curves_end(struct dps_curve *curves, struct dps_pf_pen *pen, int64_t time_ns);
