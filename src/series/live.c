#include "series/live.h"

#include <math.h>
#include <stdio.h>

#include "metric/format.h"

/* The history of one table takes at most 16 MB, or two slots a series. */
#define HISTORY_VALUES 2000000
#define LEAST_DEPTH 2

struct live_scope {
    struct dps_panel *panel;
    size_t depth;
    int64_t start_ns;
};

static double *slot_of(const struct dps_table *table, const struct dps_track *track, uint64_t slot)
{
    return (double *)&track->last[table->n_metrics] + slot % track->depth * table->n_metrics;
}

/* In a scaled table, it follows the history. */
static struct dps_scaler *scaler_of(const struct dps_table *table, const struct dps_track *track)
{
    return (struct dps_scaler *)(slot_of(table, track, 0) + track->depth * table->n_metrics);
}

static void track_joined(void *context, struct dps_row_state *member)
{
    const struct live_scope *scope = context;
    struct dps_track *track = (struct dps_track *)member;
    track->depth = scope->depth;
    track->first_slot = scope->panel->n_slots;

    /* So that a new process has a rate at once, unless it is too young for a fair one. */
    int64_t born_ns = member->row->born_ns;
    if (!dps_row_born_since(member->row, scope->start_ns) ||
        scope->panel->time_ns - born_ns < DPS_MAX(scope->panel->period_ns / 2, 1))
        return;
    track->seen = UINT64_MAX;
    for (size_t i = 0; i < scope->panel->row_map.table->n_metrics; i++)
        track->last[i].time_ns = born_ns;
}

static double take_value(struct dps_track *track, const struct dps_metric *metric, size_t index,
                         uint64_t raw, int64_t time_ns)
{
    struct dps_last *last = &track->last[index];
    int64_t elapsed_ns = time_ns - last->time_ns;
    last->time_ns = time_ns;
    enum dps_step step = dps_counter_step(&last->counter, raw, &last->increase);
    if (metric->kind != DPS_COUNTER)
        return dps_metric_number(metric, raw);
    if (!(track->seen & DPS_BIT(index)) || elapsed_ns <= 0)
        return NAN;
    if (step == DPS_ROSE)
        return (double)last->increase * 1e9 / (double)elapsed_ns;
    track->reset |= DPS_BIT(index);
    return NAN;
}

static void fill_slot(struct dps_panel *panel, struct dps_track *track,
                      const struct dps_values *values)
{
    const struct dps_table *table = panel->row_map.table;
    double *slot = slot_of(table, track, panel->n_slots);
    dps_values_room room;
    if (values && dps_table_is_scaled(table))
        values = dps_scaler_step(scaler_of(table, track), table, values, room);
    track->present = values ? values->present : 0;
    track->reset = 0;
    for (size_t i = 0; i < table->n_metrics; i++) {
        slot[i] = NAN;
        if (values && dps_values_has(values, i))
            slot[i] = take_value(track, &table->metrics[i], i, values->raw[i], panel->time_ns);
    }
    track->seen |= track->present;
}

/* 'block' is NULL for a blank slot. */
static void add_slot(struct dps_panel *panel, const struct dps_block *block, int64_t covered_ns)
{
    for (size_t i = 0; i < panel->row_map.members.n; i++)
        fill_slot(panel, (struct dps_track *)panel->row_map.members.at[i],
                  block ? dps_block_at(block, i) : NULL);
    panel->slot_ns[panel->n_slots++ % DPS_HISTORY] = covered_ns;
}

static bool index_notes(struct dps_panel *panel, const struct dps_block *block)
{
    panel->notes.n = 0;
    for (size_t i = 0; i < block->rows.n; i++) {
        if (!dps_array_push(&panel->notes, panel->row_map.members.at[i]->row))
            return false;
    }
    dps_array_sort(&panel->notes, dps_row_pointers_compare);
    return true;
}

static bool follow_rows(struct dps_live *live, struct dps_panel *panel,
                        const struct dps_block *block)
{
    size_t n_metrics = block->table->n_metrics;
    size_t depth = block->table->annotates ? 0 : HISTORY_VALUES / (block->rows.n * n_metrics + 1);
    struct live_scope scope = { panel, DPS_CLAMP(depth, LEAST_DEPTH, DPS_HISTORY),
                                live->span.start_ns };
    size_t series_size = sizeof(struct dps_last) + scope.depth * sizeof(double);
    size_t size = sizeof(struct dps_track) + n_metrics * series_size +
                  (dps_table_is_scaled(block->table) ? sizeof(struct dps_scaler) : 0);
    struct dps_row_map_hooks hooks = { size, track_joined, NULL, &scope };

    bool changed = panel->row_map.generation != block->generation;
    if (changed)
        panel->notes.n = 0;
    if (!dps_row_map_follow(&panel->row_map, block, &hooks))
        return false;
    return !changed || !block->table->annotates || index_notes(panel, block);
}

static bool add_block(struct dps_live *live, struct dps_panel *panel, const struct dps_frame *frame,
                      const struct dps_block *block)
{
    int64_t elapsed_ns = panel->n_slots ? frame->time_ns - panel->time_ns : 0;
    int64_t period_ns = panel->period_ns;
    int64_t n_missed = period_ns ? (elapsed_ns - period_ns / 2) / period_ns : 0;
    for (int64_t i = 0; i < DPS_MIN(n_missed, DPS_HISTORY); i++)
        add_slot(panel, NULL, 0);

    panel->time_ns = frame->time_ns;
    panel->period_ns = frame->period_ns;
    panel->slow = frame->flags & DPS_FRAME_SLOW;
    if (!follow_rows(live, panel, block))
        return false;
    add_slot(panel, block, DPS_MAX(elapsed_ns, 0));
    return true;
}

static struct dps_panel *find_panel(struct dps_live *live, const struct dps_table *table)
{
    for (size_t i = 0; i < live->panels.n; i++) {
        if (live->panels.at[i]->row_map.table == table)
            return live->panels.at[i];
    }
    struct dps_panel *panel = calloc(1, sizeof *panel);
    if (!panel || !dps_array_push(&live->panels, panel)) {
        free(panel);
        return NULL;
    }
    panel->row_map.table = table;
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
        (*panel)->notes.n = 0;
        (*panel)->row_map.generation--; /* The next block's is higher. */
        dps_row_map_free(&(*panel)->row_map);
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
        if (!panel || !add_block(live, panel, frame, frame->blocks[i]))
            live->out_of_memory = true;
    }
    take_warnings(live, frame);
    count_tick(live, frame);
}

void dps_live_free(struct dps_live *live)
{
    for (size_t i = 0; i < live->panels.n; i++) {
        dps_row_map_free(&live->panels.at[i]->row_map);
        dps_array_free(&live->panels.at[i]->notes);
        free(live->panels.at[i]);
    }
    dps_array_free(&live->panels);
    *live = (struct dps_live){ 0 };
}

bool dps_live_find(const struct dps_live *live, const char *name, const struct dps_panel **panelp,
                   size_t *metric)
{
    for (size_t i = 0; i < live->panels.n; i++) {
        const struct dps_row_map *row_map = &live->panels.at[i]->row_map;
        for (size_t j = 0; row_map->members.n == 1 && j < row_map->table->n_metrics; j++) {
            if (!strcmp(row_map->table->metrics[j].name, name)) {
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
    return slot_of(panel->row_map.table, track, panel->n_slots - 1 - age)[metric];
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
    const struct dps_metric *metric = &panel->row_map.table->metrics[index];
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
    const struct dps_table *table = panel->row_map.table;
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        if (dps_column_alerts(column, track->member.row) &&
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
        sum += dps_metric_number(&panel->row_map.table->metrics[metric],
                                 track->last[metric].counter.last);
    return sum;
}

const struct dps_scaler *dps_panel_scaler(const struct dps_panel *panel,
                                          const struct dps_track *track, uint64_t mask)
{
    const struct dps_table *table = panel->row_map.table;
    return dps_table_is_scaled(table) && mask & DPS_BIT(DPS_SCALED_COUNT) ? scaler_of(table, track)
                                                                          : NULL;
}

bool dps_panel_annotates(const struct dps_panel *panel, const struct dps_table *table)
{
    const struct dps_table *notes = panel->row_map.table;
    return notes->annotates && !strcmp(notes->annotates, table->name) &&
           notes->n_labels > table->n_labels;
}

size_t dps_panel_notes(const struct dps_panel *panel, const struct dps_row *row,
                       const struct dps_row *const **notesp)
{
    const struct dps_row *const *notes = panel->notes.at;
    const struct dps_row *const *first =
        panel->notes.n ? bsearch(&row, notes, panel->notes.n, sizeof(struct dps_row *),
                                 dps_row_pointers_compare)
                       : NULL;
    if (!first)
        return 0;
    const struct dps_row *const *end = first + 1;
    while (first != notes && !dps_row_pointers_compare(&row, first - 1))
        first--;
    while (end != notes + panel->notes.n && !dps_row_pointers_compare(&row, end))
        end++;
    *notesp = first;
    return (size_t)(end - first);
}
