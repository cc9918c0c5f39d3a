#include "view/chart/track.h"

#include "series/scaler.h"
#include "view/chart/budget.h"
#include "view/chart/row.h"

/* A reading that is this late, or three periods, has left a gap. */
#define LEAST_GAP_NS (50 * DPS_MS)

/* What has become of a row since its reading before. */
struct step {
    int64_t start_ns, end_ns;
    uint64_t known;  /* The metrics that have a value below. */
    uint64_t broken; /* Those whose value does not belong to just this interval. */
    bool is_nonzero;
    double values[DPS_MAX_METRICS]; /* A counter's increase, a gauge's level. */
};

/* What all rows of a block share. */
struct pass {
    struct dps_tracker *tracker;
    uint64_t counters, gauges;
    int64_t time_ns, period_ns, gap_ns;
};

static struct dps_scaler *scaler_of(const struct dps_table *table, struct dps_plot_row *row)
{
    return (struct dps_scaler *)&row->counters[table->n_metrics];
}

static inline void draw(struct dps_plot_track *track, const struct dps_plot_window *window)
{
    if (!(window->weight > 0))
        return;
    dps_polyline_add(&track->line, window->start_ns, window->end_ns, window->amount,
                     window->weight);
    if (track->histogram) {
        double bin = window->amount / window->weight * DPS_HISTOGRAM_BINS;
        track->histogram[(int)DPS_CLAMP(bin, 0, DPS_HISTOGRAM_BINS - 1)] +=
            (double)(window->end_ns - window->start_ns) / 1e9;
    }
}

static inline void extend(struct dps_plot_window *window, const struct dps_plot_window *more)
{
    window->start_ns = window->end_ns ? window->start_ns : more->start_ns;
    window->end_ns = more->end_ns ?: window->end_ns;
    window->amount += more->amount;
    window->weight += more->weight;
}

/* A remainder that has no window to join counts only if it is all that there is. */
static void close_windows(struct dps_plot_track *track, const struct dps_measure *measure,
                          bool last)
{
    bool counts = track->full.end_ns || (last && !track->line.points.n);
    extend(&track->full, &track->filling);
    if (counts && dps_rate_tells(measure->metric, track->full.end_ns - track->full.start_ns))
        draw(track, &track->full);
    track->full = track->filling = (struct dps_plot_window){ 0 };
}

static inline double add_up(const struct step *step, uint64_t mask)
{
    double sum = 0;
    DPS_EACH_BIT (metric, mask & step->known)
        sum += step->values[metric];
    return sum;
}

/* Field by field: to copy a struct that has just been written in parts stalls the processor. */
static inline void add_rate(struct dps_plot_track *track, struct dps_plot_window window,
                            int64_t least_ns)
{
    if (track->filling.end_ns) {
        window.start_ns = track->filling.start_ns;
        window.amount += track->filling.amount;
        window.weight += track->filling.weight;
        track->filling = (struct dps_plot_window){ 0 };
    }
    struct dps_plot_window *place = &track->filling;
    if (window.end_ns - window.start_ns >= least_ns) {
        draw(track, &track->full);
        place = &track->full;
    }
    place->start_ns = window.start_ns;
    place->end_ns = window.end_ns;
    place->amount = window.amount;
    place->weight = window.weight;
}

static inline void add_level(struct dps_plot_track *track, const struct dps_measure *measure,
                             struct dps_plot_window window, bool is_whole)
{
    if (measure->shape == DPS_SHAPE_TOTAL) {
        if (is_whole && !track->line.points.n)
            draw(track, &(struct dps_plot_window){ window.start_ns, window.start_ns, 0, 1 });
        window.amount = track->amount;
    }
    window.start_ns = is_whole ? window.start_ns : window.end_ns;
    draw(track, &window);
}

__attribute__((always_inline)) static inline void add_step(const struct pass *pass,
                                                           struct dps_plot_track *track,
                                                           const struct dps_measure *measure,
                                                           const struct step *step)
{
    if (!(step->known & measure->sum)) {
        if (track->full.end_ns || track->filling.end_ns)
            close_windows(track, measure, false);
        return;
    }
    int64_t elapsed_ns = step->end_ns - step->start_ns;
    double amount = add_up(step, measure->sum) * measure->factor;
    double weight = measure->per                       ? add_up(step, measure->per)
                    : measure->shape == DPS_SHAPE_RATE ? (double)elapsed_ns * 1e-9
                                                       : 1;
    bool is_whole = !(step->broken & (measure->sum | measure->per)) &&
                    (elapsed_ns <= pass->gap_ns || elapsed_ns <= measure->metric->window_ns);
    track->amount += amount;
    track->weight += weight;
    struct dps_plot_window window = { step->start_ns, step->end_ns, amount, weight };
    if (measure->shape != DPS_SHAPE_RATE)
        add_level(track, measure, window, is_whole);
    else if (is_whole)
        add_rate(track, window, dps_rate_window_ns(measure->metric, pass->period_ns));
    else
        close_windows(track, measure, false);
}

__attribute__((always_inline)) static inline void take_step(const struct pass *pass,
                                                            struct dps_plot_row *row,
                                                            const struct dps_values *values,
                                                            struct step *step)
{
    uint64_t known = values->present & (pass->gauges | (pass->counters & row->seen));
    uint64_t broken = values->present & ~row->present;
    uint64_t any = 0;
    DPS_EACH_BIT (index, values->present & pass->counters) {
        uint64_t increase;
        enum dps_step how = dps_counter_step(&row->counters[index], values->raw[index], &increase);
        step->values[index] = (double)increase;
        any |= known >> index & 1 ? increase : 0;
        if (how != DPS_ROSE) {
            broken |= DPS_BIT(index);
            known &= how == DPS_FELL ? ~DPS_BIT(index) : known;
        }
    }
    DPS_EACH_BIT (index, values->present & pass->gauges) {
        step->values[index] =
            dps_metric_number(&pass->tracker->row_map.table->metrics[index], values->raw[index]);
        known &= isfinite(step->values[index]) ? known : ~DPS_BIT(index);
        any |= values->raw[index];
    }
    step->start_ns = row->last_ns ?: pass->time_ns;
    step->end_ns = pass->time_ns;
    step->known = known;
    step->broken = broken;
    step->is_nonzero = any;
    row->seen |= values->present;
    row->present = values->present;
    row->last_ns = pass->time_ns;
}

static struct dps_plot_window zeros_between(int64_t start_ns, int64_t end_ns, int64_t unit_ns)
{
    double weight = (double)(end_ns - start_ns) / (double)unit_ns;
    return end_ns > start_ns ? (struct dps_plot_window){ start_ns, end_ns, 0, weight }
                             : (struct dps_plot_window){ 0 };
}

/* Leaves a fresh track as if it had been given a zero at each tick. */
static void add_zeros(struct dps_plot_track *track, const struct dps_measure *measure,
                      int64_t start_ns, int64_t end_ns, int64_t period_ns)
{
    if (measure->shape != DPS_SHAPE_RATE) {
        struct dps_plot_window zeros = zeros_between(start_ns, end_ns, period_ns ?: DPS_SECOND);
        draw(track, &(struct dps_plot_window){ start_ns, start_ns, 0, 1 });
        draw(track, &zeros);
        track->weight = zeros.weight;
        return;
    }
    int64_t window_ns = measure->metric->window_ns;
    int64_t rest_ns = window_ns > period_ns ? (end_ns - start_ns) % window_ns : 0;
    track->full = zeros_between(start_ns, end_ns - rest_ns, DPS_SECOND);
    track->filling = zeros_between(end_ns - rest_ns, end_ns, DPS_SECOND);
    track->weight = track->full.weight + track->filling.weight;
}

/* Gives a row its tracks, which begin with the zeros that it has shown so far. */
static bool wake(const struct pass *pass, struct dps_plot_row *row, int64_t until_ns,
                 uint64_t shown)
{
    struct dps_tracker *tracker = pass->tracker;
    row->tracks = calloc(tracker->measures.n, sizeof *row->tracks);
    for (size_t i = 0; row->tracks && i < tracker->measures.n; i++) {
        const struct dps_measure *measure = &tracker->measures.at[i];
        struct dps_plot_track *track = &row->tracks[i];
        track->line.limit = dps_budget_limit(tracker);
        track->line.only_rises = measure->shape == DPS_SHAPE_TOTAL;
        if (row->member.row->flags & DPS_ROW_TOTAL && measure->scale == DPS_SCALE_SHARE) {
            track->histogram = calloc(DPS_HISTOGRAM_BINS, sizeof *track->histogram);
            tracker->out_of_memory |= !track->histogram;
        }
        if (row->quiet_since_ns && until_ns > row->quiet_since_ns && !measure->per &&
            shown & measure->sum)
            add_zeros(track, measure, row->quiet_since_ns, until_ns, pass->period_ns);
    }
    tracker->out_of_memory |= !row->tracks;
    return row->tracks;
}

/* Most rows of a large table are idle, and need no more than the time since when.  One with a gap
 * or a reset has more to tell. */
static bool stays_quiet(const struct pass *pass, struct dps_plot_row *row, const struct step *step)
{
    if (step->is_nonzero)
        return false;
    if (!row->quiet_since_ns) {
        row->quiet_since_ns = step->known && !step->broken ? step->start_ns
                              : row->present               ? step->end_ns
                                                           : 0;
        return true;
    }
    return step->known && !step->broken && step->end_ns - step->start_ns <= pass->gap_ns;
}

static inline void add_row(const struct pass *pass, struct dps_plot_row *row,
                           const struct dps_values *values)
{
    struct dps_tracker *tracker = pass->tracker;
    uint64_t shown = row->present;
    struct step step;
    take_step(pass, row, values, &step);
    if (!row->tracks && (stays_quiet(pass, row, &step) || !wake(pass, row, step.start_ns, shown)))
        return;
    for (size_t i = 0; i < tracker->measures.n; i++)
        add_step(pass, &row->tracks[i], &tracker->measures.at[i], &step);
}

/* The first of the charts that 'row' belongs in, or NULL if memory ran out. */
static struct dps_chart *charts_for(struct dps_tracker *tracker, const struct dps_row *row)
{
    const struct dps_table *table = tracker->row_map.table;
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
    close_windows(track, measure, true);
    dps_polyline_finish(&track->line);
    struct dps_plot_curve curve = { dps_row_ref(row->member.row),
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

static void row_left(void *context, struct dps_row_state *member)
{
    struct dps_tracker *tracker = context;
    const struct dps_table *table = tracker->row_map.table;
    struct dps_plot_row *row = (struct dps_plot_row *)member;
    struct dps_chart *charts = charts_for(tracker, member->row);
    tracker->out_of_memory |= !charts;
    for (size_t i = 0; i < tracker->measures.n; i++) {
        if (charts) {
            charts[i].n_rows++;
            charts[i].is_estimate |=
                dps_table_is_scaled(table) && dps_scaler_total_is_estimate(scaler_of(table, row));
        }
        if (row->tracks)
            end_track(tracker, row, i, charts ? &charts[i] : NULL);
    }
    free(row->tracks);
    dps_row_state_free(member);
}

static void row_joined(void *context, struct dps_row_state *member)
{
    const struct dps_tracker *tracker = context;
    struct dps_plot_row *row = (struct dps_plot_row *)member;
    if (!dps_row_born_since(member->row, tracker->start_ns))
        return;
    row->last_ns = member->row->born_ns;
    if (tracker->row_map.table->flags & DPS_TABLE_SPARSE)
        row->quiet_since_ns = tracker->first_ns;
    row->seen = UINT64_MAX;
    for (size_t i = 0; i < tracker->row_map.table->n_metrics; i++)
        row->present |= tracker->row_map.table->metrics[i].kind == DPS_COUNTER ? DPS_BIT(i) : 0;
}

static struct pass begin_pass(struct dps_tracker *tracker, const struct dps_frame *frame)
{
    struct pass pass = { tracker, .time_ns = frame->time_ns, .period_ns = frame->period_ns };
    pass.gap_ns = DPS_MAX(3 * DPS_MAX(frame->period_ns, tracker->last_period_ns), LEAST_GAP_NS);
    DPS_EACH (measure, &tracker->measures)
        pass.gauges |= measure->sum | measure->per;
    DPS_EACH_BIT (index, pass.gauges)
        pass.counters |=
            tracker->row_map.table->metrics[index].kind == DPS_COUNTER ? DPS_BIT(index) : 0;
    pass.gauges &= ~pass.counters;
    tracker->last_ns = frame->time_ns;
    tracker->last_period_ns = frame->period_ns;
    return pass;
}

/* The estimate after a wait covers that wait, so it is no gap, however long. */
static void add_scaled_row(const struct pass *pass, struct dps_plot_row *row,
                           const struct dps_values *values)
{
    const struct dps_table *table = pass->tracker->row_map.table;
    struct dps_scaler *scaler = scaler_of(table, row);
    struct pass own = *pass;
    own.gap_ns = scaler->waiting_ns ? INT64_MAX : own.gap_ns;
    dps_values_room room;
    values = dps_scaler_step(scaler, table, values, room);
    if (!scaler->has_count || !scaler->waiting_ns)
        add_row(&own, row, values);
}

void dps_tracker_add(struct dps_tracker *tracker, const struct dps_frame *frame,
                     const struct dps_block *block)
{
    if (!tracker->measures.n || frame->time_ns <= tracker->last_ns)
        return;
    bool is_scaled = dps_table_is_scaled(block->table);
    size_t size = sizeof(struct dps_plot_row) +
                  block->table->n_metrics * sizeof(struct dps_counter) +
                  (is_scaled ? sizeof(struct dps_scaler) : 0);
    if (!tracker->first_ns || block->run != tracker->row_map.run)
        tracker->first_ns = frame->time_ns;
    struct dps_row_map_hooks hooks = { size, row_joined, row_left, tracker };
    if (!dps_row_map_follow(&tracker->row_map, block, &hooks)) {
        tracker->out_of_memory = true;
        return;
    }

    struct pass pass = begin_pass(tracker, frame);
    for (size_t i = 0; i < block->rows.n; i++) {
        struct dps_plot_row *row = (struct dps_plot_row *)tracker->row_map.members.at[i];
        row->last_ns = DPS_MIN(row->last_ns, frame->time_ns);
        if (is_scaled)
            add_scaled_row(&pass, row, dps_block_at(block, i));
        else
            add_row(&pass, row, dps_block_at(block, i));
    }
    dps_budget_spend(tracker, block->rows.n);
}

void dps_tracker_finish(struct dps_tracker *tracker)
{
    DPS_EACH (member, &tracker->row_map.members)
        row_left(tracker, *member);
    tracker->row_map.members.n = 0;
}

void dps_tracker_free(struct dps_tracker *tracker)
{
    dps_tracker_finish(tracker);
    dps_row_map_free(&tracker->row_map);
    DPS_EACH (chart, &tracker->charts)
        dps_chart_free(chart);
    dps_array_free(&tracker->charts);
    dps_array_free(&tracker->measures);
    dps_intern_free(&tracker->events);
}
