#include "view/chart/track.h"

/* A late reading leaves a gap only if it also comes this long after the one before. */
#define LEAST_GAP_NS (50 * DPS_MS)

static inline void draw(struct dps_plot_track *track, int64_t start_ns, int64_t end_ns,
                        double amount, double weight)
{
    if (!(weight > 0))
        return;
    dps_polyline_add(&track->line, start_ns, end_ns, amount, weight);
    if (track->histogram) {
        double bin = amount / weight * DPS_HISTOGRAM_BINS;
        track->histogram[(int)DPS_CLAMP(bin, 0, DPS_HISTOGRAM_BINS - 1)] +=
            (double)(end_ns - start_ns) / 1e9;
    }
}

static inline void draw_window(struct dps_plot_track *track, const struct dps_window *window)
{
    draw(track, window->end_ns - window->ns, window->end_ns, window->sums[DPS_PLOT_AMOUNT],
         window->sums[DPS_PLOT_WEIGHT]);
}

static void close_window(struct dps_plot_track *track, const struct dps_measure *measure,
                         bool is_last)
{
    struct dps_window done;
    if (dps_rate_window_close(&track->window, measure->metric, is_last && !track->line.points.n,
                              &done))
        draw_window(track, &done);
}

static inline void add_rate(struct dps_plot_track *track, const struct dps_window *more,
                            int64_t least_ns)
{
    struct dps_window done;
    if (dps_rate_window_add(&track->window, more, least_ns, &done))
        draw_window(track, &done);
}

static inline void add_interval(struct dps_plot_track *track, const struct dps_measure *measure,
                                const struct dps_interval *interval, bool is_slow)
{
    uint64_t known = interval->known & measure->sum;
    if (!known) {
        if (track->window.times.end_ns && !(interval->waiting & measure->sum))
            close_window(track, measure, false);
        return;
    }
    int64_t start_ns = dps_interval_start(interval, (size_t)__builtin_ctzll(known));
    int64_t end_ns = interval->to_ns;
    double amount = dps_interval_sum(interval, known) * measure->factor;
    double weight = measure->per                       ? dps_interval_sum(interval, measure->per)
                    : measure->shape == DPS_SHAPE_RATE ? (double)(end_ns - start_ns) * 1e-9
                                                       : 1;
    track->amount += amount;
    track->weight += weight;

    uint64_t gaps = dps_interval_gaps(interval, DPS_MAX(measure->metric->window_ns, LEAST_GAP_NS));
    if (is_slow && end_ns - start_ns <= DPS_SLOW_TURN_NS)
        gaps &= interval->unplaced;
    bool is_whole = !((gaps | interval->reset) & (measure->sum | measure->per));
    if (measure->shape != DPS_SHAPE_RATE) {
        bool is_total = measure->shape == DPS_SHAPE_TOTAL;
        if (is_total && (is_whole || start_ns == end_ns) && !track->line.points.n)
            draw(track, start_ns, start_ns, 0, 1);
        draw(track, is_whole ? start_ns : end_ns, end_ns, is_total ? track->amount : amount,
             weight);
    } else if (is_whole) {
        add_rate(track, &(struct dps_window){ end_ns, end_ns - start_ns, { amount, weight } },
                 dps_rate_window_ns(measure->metric, interval->period_ns));
    } else {
        close_window(track, measure, false);
    }
}

/* Leaves a fresh track as if it had been given a zero at each tick. */
static void add_zeros(struct dps_plot_track *track, const struct dps_measure *measure,
                      int64_t start_ns, int64_t end_ns, int64_t period_ns)
{
    int64_t ns = end_ns - start_ns;
    if (measure->shape != DPS_SHAPE_RATE) {
        track->weight = (double)ns / (double)(period_ns ?: DPS_SECOND);
        draw(track, start_ns, start_ns, 0, 1);
        draw(track, start_ns, end_ns, 0, track->weight);
        return;
    }
    /* The last of the zeros may belong to a window that is still filling. */
    int64_t window_ns = measure->metric->window_ns;
    int64_t rest_ns = window_ns > period_ns ? ns % window_ns : 0, full_ns = ns - rest_ns;
    add_rate(track, &(struct dps_window){ end_ns - rest_ns, full_ns, { 0, (double)full_ns / 1e9 } },
             0);
    add_rate(track, &(struct dps_window){ end_ns, rest_ns, { 0, (double)rest_ns / 1e9 } },
             INT64_MAX);
    track->weight = (double)ns / 1e9;
}

/* Gives a row its tracks, which begin with the zeros that it has shown before 'interval'. */
static bool wake(struct dps_tracker *tracker, struct dps_plot_row *row,
                 const struct dps_interval *interval)
{
    row->tracks = calloc(tracker->measures.n, sizeof *row->tracks);
    for (size_t i = 0; row->tracks && i < tracker->measures.n; i++) {
        const struct dps_measure *measure = &tracker->measures.at[i];
        struct dps_plot_track *track = &row->tracks[i];
        track->line.limit = dps_budget_limit(&tracker->budget);
        track->line.only_rises = measure->shape == DPS_SHAPE_TOTAL;
        if (row->state.row->flags & DPS_ROW_TOTAL && measure->scale == DPS_SCALE_SHARE) {
            track->histogram = calloc(DPS_HISTOGRAM_BINS, sizeof *track->histogram);
            tracker->out_of_memory |= !track->histogram;
        }
        int64_t until_ns = dps_interval_start(interval, (size_t)__builtin_ctzll(measure->sum));
        if (row->quiet & measure->sum && until_ns > row->quiet_since_ns && !measure->per)
            add_zeros(track, measure, row->quiet_since_ns, until_ns, interval->period_ns);
    }
    tracker->out_of_memory |= !row->tracks;
    return row->tracks;
}

/* Most rows of a large table are idle, and need no more than the time since when.  One with a gap
 * or a reset has more to tell. */
static bool stays_quiet(struct dps_plot_row *row, const struct dps_interval *interval)
{
    if (interval->is_first) {
        row->quiet = interval->n_zero_readings ? interval->known & interval->counters : 0;
        row->quiet_since_ns = interval->zero_from_ns;
    }
    if (interval->changed)
        return false;
    DPS_EACH_BIT (i, interval->present & ~interval->counters) {
        if (interval->raw[i])
            return false;
    }
    bool is_whole = (interval->known | interval->waiting) &&
                    !(dps_interval_gaps(interval, LEAST_GAP_NS) | interval->reset);
    if (row->quiet && !is_whole)
        return false;
    if (!row->quiet)
        row->quiet_since_ns = is_whole ? interval->from_ns : interval->to_ns;
    row->quiet = interval->present | (row->quiet & interval->waiting);
    return true;
}

static void take_interval(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_tracker *tracker = owner;
    struct dps_plot_row *row = state;

    /* No rate reaches from one run of the recorder into the next. */
    for (size_t i = 0; interval->is_first && row->tracks && i < tracker->measures.n; i++)
        close_window(&row->tracks[i], &tracker->measures.at[i], false);
    if (!row->tracks && (stays_quiet(row, interval) || !wake(tracker, row, interval)))
        return;
    for (size_t i = 0; i < tracker->measures.n; i++)
        add_interval(&row->tracks[i], &tracker->measures.at[i], interval, tracker->is_slow);
}

/* The first of the charts that 'row' belongs in, or NULL if memory ran out. */
static struct dps_chart *charts_for(struct dps_tracker *tracker, const struct dps_row *row)
{
    const struct dps_table *table = tracker->intervals.table;
    const char *event = dps_table_is_scaled(table) ? dps_row_label(row, 0) : NULL;
    uint32_t group = dps_intern(&tracker->events, dps_slice_of(event ?: ""));
    size_t n = tracker->measures.n;
    if (group == DPS_NO_ID)
        return NULL;
    while (tracker->charts.n < (group + 1) * n) {
        struct dps_chart chart = { table, tracker->measures.at[tracker->charts.n % n],
                                   event ? strdup(event) : NULL };
        if ((event && !chart.event) || !dps_array_push(&tracker->charts, chart)) {
            free(chart.event);
            return NULL;
        }
    }
    return &tracker->charts.at[group * n];
}

static bool has_shown_something(const struct dps_polyline *line)
{
    DPS_EACH (point, &line->points) {
        if (point->low < 0 || point->high > 0)
            return true;
    }
    return false;
}

static void end_track(struct dps_tracker *tracker, struct dps_plot_row *row, size_t index,
                      struct dps_chart *chart)
{
    const struct dps_measure *measure = &tracker->measures.at[index];
    struct dps_plot_track *track = &row->tracks[index];
    close_window(track, measure, true);
    dps_polyline_finish(&track->line);
    struct dps_plot_curve curve = { dps_row_ref(row->state.row),
                                    .line = track->line,
                                    .amount = track->amount,
                                    .weight = track->weight,
                                    .score = dps_plot_track_score(track, measure),
                                    .histogram = track->histogram };
    tracker->out_of_memory |= track->line.out_of_memory;
    bool counted = track->amount != 0 && track->line.points.n;
    if (chart && (counted || has_shown_something(&track->line)))
        tracker->out_of_memory |= !dps_chart_offer(chart, &curve);
    else
        dps_plot_curve_free(&curve);
}

static void row_left(void *owner, void *state)
{
    struct dps_tracker *tracker = owner;
    struct dps_plot_row *row = state;
    const struct dps_scaler *scaler = dps_intervals_scaler(&tracker->intervals, state);
    struct dps_chart *charts = charts_for(tracker, row->state.row);
    tracker->out_of_memory |= !charts;
    for (size_t i = 0; i < tracker->measures.n; i++) {
        if (charts) {
            charts[i].n_rows++;
            charts[i].is_estimate |= scaler && dps_scaler_total_is_estimate(scaler);
        }
        if (row->tracks)
            end_track(tracker, row, i, charts ? &charts[i] : NULL);
    }
    free(row->tracks);
}

void dps_tracker_add(struct dps_tracker *tracker, const struct dps_frame *frame,
                     const struct dps_block *block)
{
    static const struct dps_interval_consumer consumer = { .take = take_interval,
                                                           .left = row_left };
    struct dps_intervals *intervals = &tracker->intervals;

    /* A curve cannot go back in time.  The next interval covers a block that is left out. */
    if (!tracker->measures.n || frame->time_ns <= intervals->time_ns)
        return;
    tracker->is_slow = frame->flags & DPS_FRAME_SLOW;
    if (!intervals->consumer) {
        intervals->consumer = &consumer;
        intervals->state_size = sizeof(struct dps_plot_row);
        intervals->start_ns = tracker->start_ns;
        intervals->spans_runs = true;
        DPS_EACH (measure, &tracker->measures)
            intervals->metrics |= measure->sum | measure->per;
    }
    tracker->out_of_memory |= !dps_intervals_add(intervals, frame, block);
    dps_budget_spend(&tracker->budget, intervals, &tracker->measures);
}

void dps_tracker_finish(struct dps_tracker *tracker)
{
    dps_intervals_finish(&tracker->intervals);
}

void dps_tracker_free(struct dps_tracker *tracker)
{
    dps_tracker_finish(tracker);
    DPS_EACH (chart, &tracker->charts)
        dps_chart_free(chart);
    dps_array_free(&tracker->charts);
    dps_array_free(&tracker->measures);
    dps_intern_free(&tracker->events);
}
