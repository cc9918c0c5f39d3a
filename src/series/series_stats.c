#include "series/series_stats.h"

#include <math.h>

static double rate_of(struct dps_rate_window stretch)
{
    return stretch.increase * 1e9 / (double)stretch.ns;
}

static void extend(struct dps_rate_window *stretch, struct dps_rate_window more)
{
    stretch->increase += more.increase;
    stretch->ns = DPS_MIN(stretch->ns + more.ns, DPS_TIME_MAX);
}

/* At the end of the series, or at a reset.  A remainder that has no window to join counts only if
 * it is all that there is. */
static bool close_windows(struct dps_series_stats *tally, const struct dps_metric *metric,
                          bool last)
{
    bool counts = tally->full.ns || (last && !tally->sketch.count);
    extend(&tally->full, tally->filling);
    struct dps_rate_window window = tally->full;
    tally->full = tally->filling = (struct dps_rate_window){ 0 };
    return !counts || !dps_rate_tells(metric, window.ns) ||
           dps_sketch_add(&tally->sketch, rate_of(window));
}

static inline bool add_stretch(struct dps_series_stats *tally, struct dps_rate_window stretch,
                               int64_t window_ns)
{
    extend(&tally->all, stretch);
    extend(&stretch, tally->filling);
    if (stretch.ns < window_ns) {
        tally->filling = stretch;
        return true;
    }
    bool ok = !tally->full.ns || dps_sketch_add(&tally->sketch, rate_of(tally->full));
    tally->full = stretch;
    tally->filling = (struct dps_rate_window){ 0 };
    return ok;
}

void dps_series_stats_start_at_zero(struct dps_series_stats *tally, int64_t time_ns)
{
    tally->has_last = true;
    tally->last_ns = time_ns;
}

void dps_series_stats_begin_with_zeros(struct dps_series_stats *tally, uint64_t n_intervals,
                                       int64_t ns)
{
    tally->all.ns = ns;
    tally->sketch = dps_sketch_of_zeros(n_intervals);
}

bool dps_series_stats_interrupt(struct dps_series_stats *tally, const struct dps_metric *metric)
{
    tally->has_last = false;
    tally->counter = (struct dps_counter){ 0 };
    return close_windows(tally, metric, false);
}

static inline bool add_count(struct dps_series_stats *tally, const struct dps_metric *metric,
                             uint64_t raw, int64_t time_ns, int64_t period_ns)
{
    uint64_t increase;
    enum dps_step step = dps_counter_step(&tally->counter, raw, &increase);
    bool had_last = tally->has_last;
    int64_t elapsed_ns = time_ns - tally->last_ns;
    tally->has_last = true;
    tally->last_ns = time_ns;
    if (!had_last)
        return true;
    if (step == DPS_FELL) {
        tally->n_resets++;
        return close_windows(tally, metric, false);
    }

    tally->has_total = true;
    if (__builtin_add_overflow(tally->total, increase, &tally->total))
        tally->total = UINT64_MAX;
    struct dps_rate_window stretch = { (double)increase, elapsed_ns };
    return step == DPS_RETURNED || elapsed_ns <= 0 ||
           add_stretch(tally, stretch, dps_rate_window_ns(metric, period_ns));
}

static bool add_value(struct dps_series_stats *tally, const struct dps_metric *metric, uint64_t raw,
                      int64_t time_ns, int64_t period_ns)
{
    tally->n_samples++;
    if (metric->kind == DPS_COUNTER)
        return add_count(tally, metric, raw, time_ns, period_ns);
    double value = dps_metric_number(metric, raw);
    if (!isfinite(value))
        return true;
    tally->all.increase += value;
    return dps_sketch_add(&tally->sketch, value);
}

bool dps_series_stats_add(struct dps_series_stats *tallies, const struct dps_table *table,
                          uint64_t chosen, const struct dps_values *values,
                          const struct dps_frame *frame)
{
    bool ok = true;
    int64_t time_ns = frame->time_ns;
    int64_t period_ns = frame->period_ns;
    for (uint64_t present = values->present; chosen & present; chosen &= chosen - 1, tallies++) {
        size_t index = (size_t)__builtin_ctzll(chosen);
        if (present & DPS_BIT(index) &&
            !add_value(tallies, &table->metrics[index], values->raw[index], time_ns, period_ns))
            ok = false;
    }
    return ok;
}

bool dps_series_stats_finish(struct dps_series_stats *tally, const struct dps_metric *metric,
                             struct dps_summary *summary)
{
    bool counter = metric->kind == DPS_COUNTER;
    bool ok = !counter || close_windows(tally, metric, true);
    *summary = (struct dps_summary){
        .n_samples = tally->n_samples,
        .n_resets = tally->n_resets,
        .has_total = tally->has_total,
        .total = tally->total,
        .exact = tally->sketch.blur == 0,
    };
    summary->mean = summary->min = summary->p50 = summary->p95 = summary->p99 = summary->peak = NAN;
    if (!tally->sketch.count)
        return ok;

    static const double shares[] = { 0.50, 0.95, 0.99 };
    double quantiles[DPS_COUNT(shares)];
    dps_sketch_finish(&tally->sketch, shares, quantiles, DPS_COUNT(shares));
    summary->mean =
        counter ? rate_of(tally->all) : tally->all.increase / (double)tally->sketch.count;
    summary->min = tally->sketch.min;
    summary->p50 = quantiles[0];
    summary->p95 = quantiles[1];
    summary->p99 = quantiles[2];
    summary->peak = tally->sketch.max;
    return ok;
}
