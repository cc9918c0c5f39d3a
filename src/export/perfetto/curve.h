/* One series as a counter track.  Perfetto holds a track's value until the next, so a rate stands
 * at the start of the time over which it was measured, a value that repeats is not written, and NaN
 * (NULL in its SQL) marks where nothing is known. */
#pragma once

#include "export/perfetto/trace.h"
#include "series/counter.h"
#include "series/scaler.h"

/* All zeros is a curve that has not begun. */
struct dps_curve {
    struct dps_counter counter;

    uint64_t track; /* 0 until there is more to show than zeros, */
    union {
        int64_t zero_since_ns; /* which have been going on since then, if 'at_zero'. */
        double shown;
    };

    /* A full window, from 'full_ns' to 'filling_ns', waits for the next to fill, because a
     * remainder at the end joins it. */
    int64_t full_ns, filling_ns, last_ns;
    double full, filling;
    bool begun, at_zero, had_window;
};

/* What a curve is drawn with. */
struct dps_pf_pen {
    struct dps_pf_trace *trace;
    const struct dps_metric *metric;
    int64_t period_ns;
    bool shows_zeros;
    uint64_t (*make_track)(const struct dps_pf_pen *pen);
};

/* Appends what a curve of 'metric' is measured in, in brackets. */
void dps_curve_put_unit(struct dps_buf *name, const struct dps_metric *metric);

/* Says that a counter's last reading, which is zero if it has had none, held at 'time_ns'. */
void dps_curve_begin(struct dps_curve *curve, int64_t time_ns);

void dps_curve_count(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                     uint64_t raw);

/* Likewise for the count among the 'values' of a scaled table. */
void dps_curve_scaled(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                      struct dps_scaler *scaler, const struct dps_values *values);

void dps_curve_level(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                     double value);

/* There is no value at 'time_ns'.  The curve may begin again later. */
void dps_curve_end(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns);
