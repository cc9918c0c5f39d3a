/* One series as a counter track.  Perfetto holds a track's value until the next, so a rate stands
 * at the start of the time over which it was measured, a value that repeats is not written, and NaN
 * (NULL in its SQL) marks where nothing is known. */
#pragma once

#include "export/perfetto/trace.h"
#include "series/intervals.h"
#include "series/rate_window.h"

/* All zeros is a curve that has not begun. */
struct dps_curve {
    uint64_t track; /* It is 0 until there is more to show than zeros. */
    union {
        int64_t zero_since_ns; /* Before it has a track, and if 'at_zero': when the zeros began. */
        double shown;          /* Once it has a track: the latest value there. */
    };
    union {
        DPS_RATE_WINDOW(1) window; /* Of a counter. */
        int64_t level_ns;          /* When a gauge was last read, if 'has_level'. */
    };
    bool at_zero, has_rate, has_level;
};

/* What a curve is drawn with. */
struct dps_pf_pen {
    struct dps_pf_trace *trace;
    const struct dps_metric *metric;
    int64_t period_ns;
    bool shows_zeros;

    /* Returns the uuid of a new track for the curve. */
    uint64_t (*make_track)(void *context);
    void *context;
};

/* Appends what a curve of 'metric' is measured in, in brackets. */
void dps_curve_put_unit(struct dps_buf *name, const struct dps_metric *metric);

/* Draws what metric 'index' did in 'interval'.  That must be the pen's metric. */
void dps_curve_add(struct dps_curve *curve, const struct dps_pf_pen *pen,
                   const struct dps_interval *interval, size_t index);

/* Says that the series has ended by 'time_ns'. */
void dps_curve_end(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns);
