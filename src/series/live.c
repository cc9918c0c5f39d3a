#include "series/live.h"

#include <math.h>
#include <stdio.h>

#include "metric/format.h"
#include "series/rate_window.h"

/* A new row gets its share of 16 MB of history for the table, or two slots a series.  Older rows
 * keep their depth, so a table that grows takes up to 16 MB more each time that it doubles. */
#define HISTORY_VALUES 2000000
#define LEAST_DEPTH 2

static double *slot_of(const struct dps_table *table, const struct dps_track *track, uint64_t slot)
{
    return (double *)&track->last[table->n_metrics] + slot % track->depth * table->n_metrics;
}

static bool track_joined(void *owner, void *state)
{
    const struct dps_panel *panel = owner;
    struct dps_track *track = state;
    track->depth = panel->depth;
    track->first_slot = panel->n_slots;
    return true;
}

static double *clear_slot(const struct dps_panel *panel, const struct dps_track *track)
{
    double *slot = slot_of(panel->intervals.table, track, panel->n_slots);
    for (size_t i = 0; i < panel->intervals.table->n_metrics; i++)
        slot[i] = NAN;
    return slot;
}

static void fill_slot(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_track *track = state;
    double *slot = clear_slot(owner, track);
    track->present = interval->present;
    track->seen |= interval->present;
    track->reset = interval->reset | interval->returned;

    /* A new process has a rate at once, unless it is too young for a fair one. */
    bool is_too_young =
        interval->is_first && interval->to_ns - interval->from_ns < interval->period_ns / 2;
    uint64_t shown = interval->known & ~interval->unplaced;
    DPS_EACH_BIT (i, interval->present) {
        track->last[i] = (struct dps_last){ interval->raw[i], interval->increase[i] };
        if (!(shown & DPS_BIT(i)))
            continue;
        if (!(interval->counters & DPS_BIT(i)))
            slot[i] = dps_interval_value(interval, i);
        else if (!is_too_young)
            slot[i] = (double)interval->increase[i] * 1e9 /
                      (double)(interval->to_ns - dps_interval_start(interval, i));
    }
}

static bool add_block(struct dps_panel *panel, const struct dps_frame *frame,
                      const struct dps_block *block)
{
    int64_t elapsed_ns = panel->n_slots ? frame->time_ns - panel->time_ns : 0;
    int64_t period_ns = panel->period_ns;
    int64_t n_missed = period_ns ? (elapsed_ns - period_ns / 2) / period_ns : 0;
    for (int64_t i = 0; i < DPS_MIN(n_missed, DPS_HISTORY); i++) {
        for (size_t j = 0; j < panel->intervals.states.n; j++)
            clear_slot(panel, dps_panel_track(panel, j));
        panel->slot_ns[panel->n_slots++ % DPS_HISTORY] = 0;
    }
    panel->time_ns = frame->time_ns;
    panel->period_ns = frame->period_ns;
    panel->slow = frame->flags & DPS_FRAME_SLOW;

    size_t n_metrics = block->table->n_metrics;
    size_t depth = block->table->annotates ? 0 : HISTORY_VALUES / (block->rows.n * n_metrics + 1);
    panel->depth = DPS_CLAMP(depth, LEAST_DEPTH, DPS_HISTORY);
    panel->intervals.state_size =
        sizeof(struct dps_track) +
        n_metrics * (sizeof(struct dps_last) + panel->depth * sizeof(double));
    bool ok = dps_intervals_add(&panel->intervals, frame, block);
    panel->slot_ns[panel->n_slots++ % DPS_HISTORY] = DPS_MAX(elapsed_ns, 0);
    return ok && (!block->table->annotates || dps_note_index_follow(&panel->notes, block));
}

static struct dps_panel *find_panel(struct dps_live *live, const struct dps_table *table)
{
    for (size_t i = 0; i < live->panels.n; i++) {
        if (live->panels.at[i]->intervals.table == table)
            return live->panels.at[i];
    }
    struct dps_panel *panel = calloc(1, sizeof *panel);
    if (!panel || !dps_array_push(&live->panels, panel)) {
        free(panel);
        return NULL;
    }
    static const struct dps_interval_consumer consumer = { .joined = track_joined,
                                                           .take = fill_slot };
    panel->intervals = (struct dps_intervals){ .table = table,
                                               .consumer = &consumer,
                                               .metrics = dps_table_all(table),
                                               .start_ns = live->span.start_ns };
    return panel;
}

void dps_live_warn(struct dps_live *live, const char *message)
{
    snprintf(live->warning.text, sizeof live->warning.text, "%s", message);
    live->warning_ns = live->span.end_ns;
}

static void take_warnings(struct dps_live *live, const struct dps_frame *frame)
{
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *message = dps_event_warning(&event);
        if (message)
            dps_live_warn(live, message);
    }
}

static void count_tick(struct dps_live *live, const struct dps_frame *frame)
{
    if (frame->flags & DPS_FRAME_SLOW || !frame->period_ns)
        return;
    if (!live->within_tick)
        live->tick_ns = frame->time_ns;
    live->within_tick = !(frame->flags & DPS_FRAME_ENDS_TICK);
    live->n_ticks += !live->within_tick;
}

/* The next run may lack a table, whose last rates must not pass for present ones. */
static void end_run(struct dps_live *live)
{
    DPS_EACH (panel, &live->panels) {
        dps_note_index_free(&(*panel)->notes);
        dps_intervals_finish(&(*panel)->intervals);
    }
    live->within_tick = false;
}

void dps_live_add(struct dps_live *live, const struct dps_frame *frame)
{
    if (dps_frame_starts_run(frame, &live->run))
        end_run(live);
    /* A warning may come before any time is known. */
    if (frame->time_ns)
        dps_span_include(&live->span, frame);
    for (size_t i = 0; i < frame->n_blocks; i++) {
        struct dps_panel *panel = find_panel(live, frame->blocks[i]->table);
        if (!panel || !add_block(panel, frame, frame->blocks[i]))
            live->out_of_memory = true;
    }
    take_warnings(live, frame);
    count_tick(live, frame);
}

void dps_live_free(struct dps_live *live)
{
    DPS_EACH (panel, &live->panels) {
        dps_note_index_free(&(*panel)->notes);
        dps_intervals_free(&(*panel)->intervals);
        free(*panel);
    }
    dps_array_free(&live->panels);
    *live = (struct dps_live){ 0 };
}

bool dps_live_find(const struct dps_live *live, const char *name, const struct dps_panel **panelp,
                   size_t *metric)
{
    for (size_t i = 0; i < live->panels.n; i++) {
        const struct dps_intervals *intervals = &live->panels.at[i]->intervals;
        for (size_t j = 0; intervals->states.n == 1 && j < intervals->table->n_metrics; j++) {
            if (!strcmp(intervals->table->metrics[j].name, name)) {
                *panelp = live->panels.at[i];
                *metric = j;
                return true;
            }
        }
    }
    return false;
}

static double history(const struct dps_panel *panel, const struct dps_track *track, size_t metric,
                      size_t age)
{
    if (age >= track->depth || age >= panel->n_slots - track->first_slot)
        return NAN;
    return slot_of(panel->intervals.table, track, panel->n_slots - 1 - age)[metric];
}

bool dps_panel_increase(const struct dps_panel *panel, const struct dps_track *track, size_t metric,
                        uint64_t *increase)
{
    *increase = track->last[metric].increase;
    return !isnan(history(panel, track, metric, 0));
}

/* Takes in as many earlier slots as the metric's window needs. */
static double metric_value(const struct dps_panel *panel, const struct dps_track *track,
                           size_t index, size_t age)
{
    const struct dps_metric *metric = &panel->intervals.table->metrics[index];
    if (metric->kind != DPS_COUNTER)
        return history(panel, track, index, age);

    int64_t window_ns = DPS_MAX(dps_rate_window_ns(metric, panel->period_ns), 1);
    int64_t covered_ns = 0;
    double mean = 0;
    for (double rate; covered_ns < window_ns && !isnan(rate = history(panel, track, index, age));
         age++) {
        int64_t slot_ns = DPS_MAX(panel->slot_ns[(panel->n_slots - 1 - age) % DPS_HISTORY], 1);
        covered_ns += slot_ns;
        mean += (rate - mean) * ((double)slot_ns / (double)covered_ns);
    }
    return dps_rate_tells(metric, covered_ns) ? mean : NAN;
}

/* Metrics that this host has never given a value are left out, rather than spoil the sum. */
static double sum_values(const struct dps_panel *panel, const struct dps_track *track,
                         uint64_t mask, size_t age)
{
    mask &= track->seen;
    double sum = mask ? 0 : NAN;
    DPS_EACH_BIT (metric, mask)
        sum += metric_value(panel, track, metric, age);
    return sum;
}

double dps_panel_value(const struct dps_panel *panel, const struct dps_track *track,
                       const struct dps_column *column, size_t age)
{
    double value = sum_values(panel, track, column->sum, age);
    if (column->per)
        value /= sum_values(panel, track, column->per, age);
    return isfinite(value) ? value : NAN;
}

bool dps_panel_alerts(const struct dps_panel *panel, const struct dps_track *track)
{
    const struct dps_table *table = panel->intervals.table;
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        if (dps_column_alerts(column, track->state.row) &&
            dps_panel_value(panel, track, column, 0) > 0)
            return true;
    }
    return false;
}

enum dps_state dps_panel_state(const struct dps_panel *panel, const struct dps_track *track,
                               const struct dps_column *column)
{
    uint64_t mask = (column->sum | column->per) & track->seen;
    if (!mask || mask & ~track->present)
        return DPS_ABSENT;
    if (mask & track->reset)
        return DPS_RESET;
    if (isnan(sum_values(panel, track, mask, 0)))
        return DPS_WARMING;
    /* What is left is a ratio over nothing, such as the time per run without a run. */
    return isnan(dps_panel_value(panel, track, column, 0)) ? DPS_ABSENT : DPS_KNOWN;
}

double dps_panel_total(const struct dps_panel *panel, const struct dps_track *track,
                       const struct dps_column *column)
{
    uint64_t mask = column->sum & track->seen;
    double sum = mask && !(mask & ~track->present) ? 0 : NAN;
    DPS_EACH_BIT (metric, mask)
        sum += dps_metric_number(&panel->intervals.table->metrics[metric], track->last[metric].raw);
    return sum;
}

const struct dps_scaler *dps_panel_scaler(const struct dps_panel *panel,
                                          const struct dps_track *track, uint64_t mask)
{
    return mask & DPS_BIT(DPS_SCALED_COUNT) ? dps_intervals_scaler(&panel->intervals, &track->state)
                                            : NULL;
}

bool dps_panel_annotates(const struct dps_panel *panel, const struct dps_table *table)
{
    const struct dps_table *notes = panel->intervals.table;
    return notes->annotates && !strcmp(notes->annotates, table->name) &&
           notes->n_labels > table->n_labels;
}

size_t dps_panel_notes(const struct dps_panel *panel, const struct dps_row *row,
                       const struct dps_row *const **notesp)
{
    return dps_note_index_find(&panel->notes, row, notesp);
}
