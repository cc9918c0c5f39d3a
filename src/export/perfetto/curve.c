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
    struct dps_perfetto_packet packet =
        dps_pf_open_event(trace, TYPE_COUNTER, curve->track, time_ns);
    dps_pb_double(trace->out, EVENT_DOUBLE_VALUE, value);
    dps_pf_close(trace, packet);
    curve->shown = value;
}

static void draw_change(struct dps_curve *curve, struct dps_pf_pen *pen, size_t index,
                        int64_t time_ns, double value)
{
    if (curve->track) {
        put_point(curve, pen->trace, time_ns, value);
    } else if (isnan(value)) {
        curve->at_zero = false;
    } else if (value != 0 || pen->named & DPS_BIT(index)) {
        curve->track = pen->make_track(pen, &pen->intervals.table->metrics[index]);
        if (curve->at_zero)
            put_point(curve, pen->trace, curve->zero_since_ns, 0);
        put_point(curve, pen->trace, time_ns, value);
    } else {
        curve->at_zero = true;
        curve->zero_since_ns = time_ns;
    }
}

static inline void draw(struct dps_curve *curve, struct dps_pf_pen *pen, size_t index,
                        int64_t time_ns, double value)
{
    if (curve->track ? value != curve->shown : value != 0 || !curve->at_zero)
        draw_change(curve, pen, index, time_ns, value);
}

static inline void draw_rate(struct dps_curve *curve, struct dps_pf_pen *pen, size_t index,
                             const struct dps_window *window)
{
    double rate = window->sums[0];
    if (rate != 0)
        rate = rate * (is_share(&pen->intervals.table->metrics[index]) ? 100 : 1e9) /
               (double)window->ns;
    draw(curve, pen, index, window->end_ns - window->ns, rate);
    curve->has_rate = true;
}

/* Marks the series as unknown from its last reading on; 'time_ns' is when that became clear. */
static void interrupt(struct dps_curve *curve, struct dps_pf_pen *pen, size_t index,
                      int64_t time_ns, bool is_last)
{
    const struct dps_metric *metric = &pen->intervals.table->metrics[index];
    struct dps_window_times *times = &curve->window.times;
    struct dps_window done;
    if (metric->kind != DPS_COUNTER && times->end_ns) {
        /* A level stands for a period at most, and long enough to be the only one at its time. */
        int64_t held_ns = DPS_MIN(time_ns - times->end_ns, pen->intervals.period_ns);
        draw(curve, pen, index, times->end_ns + DPS_MAX(held_ns, 1), NAN);
        times->end_ns = 0;
    } else if (dps_rate_window_close(&curve->window, metric, is_last && !curve->has_rate, &done)) {
        draw_rate(curve, pen, index, &done);
        draw(curve, pen, index, done.end_ns, NAN);
    }
}

void dps_curves_end(struct dps_curve *curves, struct dps_pf_pen *pen, int64_t time_ns)
{
    DPS_EACH_BIT (i, pen->intervals.metrics)
        interrupt(curves++, pen, i, time_ns, true);
}

void dps_curves_add(struct dps_curve *curves, struct dps_pf_pen *pen,
                    const struct dps_interval *interval)
{
    uint64_t joined = interval->known & ~dps_interval_gaps(interval, LEAST_GAP_NS);
    uint64_t rates = joined & interval->counters, levels = interval->known & ~interval->counters;
    DPS_EACH_BIT (i, pen->intervals.metrics) {
        struct dps_curve *curve = curves++;
        if (rates & DPS_BIT(i)) {
            struct dps_window done, more = dps_interval_window(interval, i);
            int64_t least_ns = dps_rate_window_ns(&interval->metrics[i], interval->period_ns);
            if (dps_rate_window_add(&curve->window, &more, least_ns, &done))
                draw_rate(curve, pen, i, &done);
            continue;
        }
        /* A counter that goes absent before its first full window may have nothing else to show. */
        bool may_be_all = interval->counters & ~interval->present & DPS_BIT(i) &&
                          !curve->has_rate && !curve->window.times.full_ns;
        if (!((joined | interval->waiting) & DPS_BIT(i)) && curve->window.times.end_ns &&
            !may_be_all)
            interrupt(curve, pen, i, interval->to_ns, false);
        if (levels & DPS_BIT(i)) {
            curve->window.times.end_ns = interval->to_ns;
            draw(curve, pen, i, interval->to_ns, dps_interval_value(interval, i));
        }
    }
}
