#include "export/perfetto/curve.h"

#include <math.h>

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
        curve->track = pen->make_track(pen);
        if (curve->at_zero)
            put_point(curve, pen->trace, curve->zero_since_ns, 0);
        put_point(curve, pen->trace, time_ns, value);
    } else if (!curve->at_zero) {
        curve->at_zero = true;
        curve->zero_since_ns = time_ns;
    }
}

static void draw_rate(struct dps_curve *curve, const struct dps_pf_pen *pen, double increase,
                      int64_t until_ns)
{
    double scale = increase != 0 && is_share(pen->metric) ? 100 : 1e9;
    draw(curve, pen, curve->full_ns, increase * scale / (double)(until_ns - curve->full_ns));
}

/* A remainder that has no window to join counts only if it is all that there is. */
static void end_rates(struct dps_curve *curve, const struct dps_pf_pen *pen)
{
    bool counts = curve->filling_ns > curve->full_ns || !curve->had_window;
    if (counts && dps_rate_tells(pen->metric, curve->last_ns - curve->full_ns)) {
        draw_rate(curve, pen, curve->full + curve->filling, curve->last_ns);
        draw(curve, pen, curve->last_ns, NAN);
    }
}

void dps_curve_end(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns)
{
    if (!curve->begun)
        return;
    curve->begun = false;
    if (pen->metric->kind == DPS_COUNTER) {
        end_rates(curve, pen);
        return;
    }
    /* A level stands for a period at most, and for long enough to be the only one at its time. */
    int64_t held_ns = DPS_MIN(time_ns - curve->last_ns, pen->period_ns);
    draw(curve, pen, curve->last_ns + DPS_MAX(held_ns, 1), NAN);
}

void dps_curve_begin(struct dps_curve *curve, int64_t time_ns)
{
    curve->begun = true;
    curve->full_ns = curve->filling_ns = curve->last_ns = time_ns;
    curve->full = curve->filling = 0;
}

void dps_curve_count(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                     uint64_t raw)
{
    uint64_t increase;
    enum dps_step step = dps_counter_step(&curve->counter, raw, &increase);
    if (!curve->begun || step != DPS_ROSE || time_ns < curve->last_ns) {
        dps_curve_end(curve, pen, time_ns);
        dps_curve_begin(curve, time_ns);
        return;
    }
    if (time_ns == curve->last_ns) /* Such as what COMMAND had counted by the first sample. */
        return;
    curve->filling += (double)increase;
    curve->last_ns = time_ns;
    int64_t window_ns = dps_rate_window_ns(pen->metric, pen->period_ns);
    if (time_ns - curve->filling_ns < DPS_MAX(window_ns, 1))
        return;
    if (curve->filling_ns > curve->full_ns)
        draw_rate(curve, pen, curve->full, curve->filling_ns);
    curve->had_window = true;
    curve->full_ns = curve->filling_ns;
    curve->full = curve->filling;
    curve->filling_ns = time_ns;
    curve->filling = 0;
}

void dps_curve_scaled(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                      struct dps_scaler *scaler, const struct dps_values *values)
{
    static const struct dps_table three = { .n_metrics = DPS_SCALED_RUNNING + 1 };
    bool is_first = !scaler->has_begun;
    dps_values_room room;
    const struct dps_values *scaled = dps_scaler_step(scaler, &three, values, room);

    /* If it has not run since its birth, its zero was not measured. */
    if (!scaler->has_count || (is_first && scaler->is_estimate && !values->raw[DPS_SCALED_RUNNING]))
        dps_curve_end(curve, pen, time_ns);
    /* While it waits for its turn there is no estimate, and the next one covers the wait. */
    if (dps_values_has(scaled, DPS_SCALED_COUNT))
        dps_curve_count(curve, pen, time_ns, scaled->raw[DPS_SCALED_COUNT]);
}

void dps_curve_level(struct dps_curve *curve, const struct dps_pf_pen *pen, int64_t time_ns,
                     double value)
{
    if (!isfinite(value)) {
        dps_curve_end(curve, pen, time_ns);
        return;
    }
    curve->begun = true;
    curve->last_ns = time_ns;
    draw(curve, pen, time_ns, value);
}
