#include "export/perfetto/curve.h"

#include <math.h>

/* A late reading leaves a gap only if it also comes this long after the one before. */
#define LEAST_GAP_NS (2 * DPS_SECOND)

/* As in every view, time per second is a share of one core. */
static bool is_share(const struct dps_metric *metric)
{
    return metric->kind == DPS_COUNTER && !strcmp(metric->unit, "ns");
}

void dps_curve_put_unit(struct dps_buf *name, const struct dps_metric *metric)
{
    dps_buf_puts(name, " (");
    dps_buf_puts(name, is_share(metric) ? "% of a core" : metric->unit);
    dps_buf_puts(name, metric->kind == DPS_COUNTER && !is_share(metric) ? "/s)" : ")");
}

static void put_point(struct dps_curve *curve, struct dps_pf_trace *trace, int64_t time_ns,
                      double value)
{
    struct dps_packet packet = dps_pf_open_event(trace, TYPE_COUNTER, curve->track, time_ns);
    dps_pb_double(trace->out, EVENT_DOUBLE_VALUE, value);
    dps_pf_close(trace, packet);
    curve->shown = value;
}

static void draw(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                 double value)
{
    if (curve->track) {
        if (value != curve->shown)
            put_point(curve, pen->trace, time_ns, value);
    } else if (isnan(value)) {
        curve->at_zero = false;
    } else if (value != 0 || pen->shows_zeros) {
        curve->track = pen->make_track(pen->context);
        if (curve->at_zero)
            put_point(curve, pen->trace, curve->zero_since_ns, 0);
        put_point(curve, pen->trace, time_ns, value);
    } else if (!curve->at_zero) {
        curve->at_zero = true;
        curve->zero_since_ns = time_ns;
    }
}

static void draw_rate(struct dps_curve *curve, const struct dps_pf_pen *pen,
                      const struct dps_window *window)
{
    double scale = window->sums[0] != 0 && is_share(pen->metric) ? 100 : 1e9;
    draw(curve, pen, window->end_ns - window->ns, window->sums[0] * scale / (double)window->ns);
    curve->has_rate = true;
}

/* Marks the series as unknown from its last reading on; 'time_ns' is when that became clear. */
static void interrupt(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                      bool is_last)
{
    struct dps_window done;
    if (curve->has_level) {
        /* A level stands for a period at most, and long enough to be the only one at its time. */
        int64_t held_ns = DPS_MIN(time_ns - curve->level_ns, pen->period_ns);
        draw(curve, pen, curve->level_ns + DPS_MAX(held_ns, 1), NAN);
        curve->has_level = false;
    } else if (pen->metric->kind == DPS_COUNTER &&
               dps_rate_window_close(&curve->window, pen->metric, is_last && !curve->has_rate,
                                     &done)) {
        draw_rate(curve, pen, &done);
        draw(curve, pen, done.end_ns, NAN);
    }
}

void dps_curve_end(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns)
{
    interrupt(curve, pen, time_ns, true);
}

void dps_curve_add(struct dps_curve *curve, const struct dps_pf_pen *pen,
                   const struct dps_interval *interval, size_t index)
{
    uint64_t bit = DPS_BIT(index);
    bool is_known = interval->known & bit;
    bool is_gap = dps_interval_gaps(interval, LEAST_GAP_NS) & bit;
    if (is_gap || (!is_known && !(interval->waiting & bit)))
        interrupt(curve, pen, interval->to_ns, false);
    if (is_known && pen->metric->kind != DPS_COUNTER) {
        curve->has_level = true;
        curve->level_ns = interval->to_ns;
        draw(curve, pen, interval->to_ns, dps_metric_number(pen->metric, interval->raw[index]));
    } else if (is_known && !is_gap) {
        struct dps_window done,
            more = { .end_ns = interval->to_ns,
                     .ns = interval->to_ns - dps_interval_start(interval, index),
                     .sums = { (double)interval->increase[index] } };
        if (dps_rate_window_add(&curve->window, &more,
                                dps_rate_window_ns(pen->metric, interval->period_ns), &done))
            draw_rate(curve, pen, &done);
    }
}
