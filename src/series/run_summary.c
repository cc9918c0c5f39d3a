#include "series/run_summary.h"

#include <math.h>

#include "metric/format.h"

double dps_run_summary_value(const struct dps_table *table, const struct dps_run_summary_row *row,
                             const struct dps_column *column)
{
    double value = dps_metrics_sum(table, row->figures, column->sum & row->known);
    if (column->per)
        value /= dps_metrics_sum(table, row->figures, column->per & row->known);
    return isfinite(value) ? value : NAN;
}

uint64_t dps_run_summary_total(const struct dps_table *table, const struct dps_run_summary_row *row,
                               const struct dps_column *column)
{
    uint64_t total = 0;
    DPS_EACH_BIT (metric, column->sum & row->known)
        dps_total_add(&total, row->figures[metric]);
    return total;
}

static double alerts(const struct dps_table *table, const struct dps_run_summary_row *row)
{
    double sum = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        double value = dps_run_summary_value(table, row, &table->columns[i]);
        if (dps_column_alerts(&table->columns[i], row->state.row) && value > 0)
            sum += value;
    }
    return sum;
}

static double lead(const struct dps_table *table, const struct dps_run_summary_row *row)
{
    double value = dps_run_summary_value(table, row, &table->columns[0]);
    return isnan(value) ? 0 : value;
}

/* Whether the first column, or any other that counts, has a figure but zero. */
static bool is_active(const struct dps_table *table, const struct dps_run_summary_row *row)
{
    for (size_t i = 1; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        if (dps_column_counts(table, column) && dps_run_summary_value(table, row, column) > 0)
            return true;
    }
    return lead(table, row) != 0;
}

static bool ranks_before(const struct dps_table *table, const struct dps_run_summary_row *a,
                         const struct dps_run_summary_row *b)
{
    int order = dps_row_compare_totals(a->state.row, b->state.row);
    order = order ?: DPS_COMPARE(alerts(table, b), alerts(table, a));
    order = order ?: DPS_COMPARE(lead(table, b), lead(table, a));
    return order < 0;
}

static void free_best(struct dps_run_summary_row *row)
{
    dps_row_unref(row->state.row);
    free(row);
}

/* Keeps a copy of a row that has ended, if it ranks among the best. */
static void rank_row(struct dps_run_summary_table *state, const struct dps_run_summary_row *row)
{
    size_t place = 0;
    while (place < state->n_best && !ranks_before(state->intervals.table, row, state->best[place]))
        place++;
    if (place == DPS_RUN_SUMMARY_ROWS)
        return;
    struct dps_run_summary_row *copy = malloc(state->intervals.state_size);
    if (!copy) {
        state->intervals.failed = true;
        return;
    }
    memcpy(copy, row, state->intervals.state_size);
    dps_row_ref(copy->state.row);
    if (state->n_best == DPS_RUN_SUMMARY_ROWS)
        free_best(state->best[--state->n_best]);
    for (size_t i = state->n_best++; i > place; i--)
        state->best[i] = state->best[i - 1];
    state->best[place] = copy;
}

/* Finds or starts the sum of 'row', or of the row that it annotates.  NULL if memory ran out. */
static struct dps_sum *find_sum(struct dps_run_summary_table *state, struct dps_row *row)
{
    struct dps_sum *sum = dps_map_add(&state->sums, dps_slice_of(dps_row_label(row, 0)),
                                      (struct dps_sum){ .row = dps_row_ref(row) });
    state->intervals.failed |= !sum;
    return sum;
}

static void add_to_sum(struct dps_run_summary_table *state, const struct dps_run_summary_row *row,
                       const struct dps_scaler *scaler)
{
    struct dps_sum *sum = find_sum(state, row->state.row);
    if (!sum)
        return;
    sum->enabled_ns += (double)scaler->enabled_ns;
    sum->running_ns += (double)scaler->running_ns;
    if (dps_scaler_never_ran(scaler)) {
        sum->n_starved++;
    } else if (row->known & DPS_BIT(DPS_SCALED_COUNT)) {
        sum->n_known++;
        dps_total_add(&sum->total, row->figures[DPS_SCALED_COUNT]);
    }
}

static void row_left(void *owner, void *row_state)
{
    struct dps_run_summary_table *state = owner;
    const struct dps_table *table = state->intervals.table;
    const struct dps_run_summary_row *row = row_state;
    const struct dps_scaler *scaler = dps_intervals_scaler(&state->intervals, row_state);
    bool is_main = table->flags & DPS_TABLE_MAIN && table->n_columns;
    state->n_rows++;
    if (scaler) {
        add_to_sum(state, row, scaler);
    } else if ((is_main && is_active(table, row)) || alerts(table, row) > 0) {
        state->n_active++;
        rank_row(state, row);
    } else if (is_main) {
        state->n_unmeasured += isnan(dps_run_summary_value(table, row, &table->columns[0]));
    }
}

/* This is all that a table of counters needs, which may have a million rows. */
static void add_totals(void *owner, void *row_state, const struct dps_interval *interval)
{
    struct dps_run_summary_row *row = row_state;
    row->known |= interval->known;
    DPS_EACH_BIT (i, interval->changed)
        dps_total_add(&row->figures[i], interval->increase[i]);
}

static void add_all_figures(void *owner, void *row_state, const struct dps_interval *interval)
{
    const struct dps_run_summary_table *state = owner;
    struct dps_run_summary_row *row = row_state;
    DPS_EACH_BIT (i, interval->known & ~interval->counters) {
        const struct dps_metric *metric = &interval->metrics[i];
        if (!(row->known & DPS_BIT(i)) ||
            dps_interval_value(interval, i) > dps_metric_number(metric, row->figures[i]))
            row->figures[i] = interval->raw[i];
    }
    add_totals(owner, row, interval);

    /* What we had used by the first tick of a run was not used in the time that the summary covers.
     */
    uint64_t changed = interval->is_first ? 0 : interval->changed;
    DPS_EACH_BIT (i, changed & state->missed_ticks)
        dps_total_add(&state->summary->n_missed_ticks, interval->increase[i]);
    DPS_EACH_BIT (i, changed & state->own_cpu)
        dps_total_add(&state->summary->own_cpu_ns, interval->increase[i]);
    DPS_EACH_BIT (i, interval->present & state->own_cpu)
        state->summary->has_own_figures |= interval->raw[i] != 0;
}

static struct dps_run_summary_table new_table(struct dps_run_summary *summary,
                                              const struct dps_table *table)
{
    static const struct dps_interval_consumer totals = { .take = add_totals, .left = row_left };
    static const struct dps_interval_consumer all = { .take = add_all_figures, .left = row_left };
    bool is_scaled = dps_table_is_scaled(table);
    struct dps_run_summary_table fresh = {
        .intervals = { .table = table,
                       .state_size =
                           sizeof(struct dps_run_summary_row) + table->n_metrics * sizeof(uint64_t),
                       .start_ns = summary->span.start_ns,
                       .skips_idle = true,
                       .spans_runs = !is_scaled },
        .summary = summary,
        .missed_ticks = dps_metrics_named(table, DPS_METRIC_MISSED),
        .own_cpu = dps_metrics_named(table, DPS_METRIC_OWN_CPU),
    };
    fresh.intervals.metrics = fresh.missed_ticks | fresh.own_cpu;
    for (size_t i = 0; i < table->n_columns; i++)
        fresh.intervals.metrics |=
            is_scaled ? DPS_BIT(DPS_SCALED_COUNT) : table->columns[i].sum | table->columns[i].per;
    bool needs_all =
        fresh.missed_ticks || fresh.own_cpu || fresh.intervals.metrics & ~dps_table_counters(table);
    fresh.intervals.consumer = needs_all ? &all : &totals;
    return fresh;
}

static bool has_warning(struct dps_cursor events)
{
    for (struct dps_event event; dps_event_next(&events, &event);) {
        if (!strcmp(event.type, DPS_EVENT_WARNING))
            return true;
    }
    return false;
}

static bool add_block(struct dps_run_summary *summary, const struct dps_block *block,
                      const struct dps_frame *frame)
{
    struct dps_run_summary_table *table =
        dps_map_add(&summary->tables, dps_table_key(block), new_table(summary, block->table));
    if (!table)
        return false;
    table->n_readings++;
    table->has_warned |= block->table->flags & DPS_TABLE_SPARSE && has_warning(frame->events);
    return !table->intervals.metrics || dps_intervals_add(&table->intervals, frame, block);
}

/* Gives each sum the first note about it, if 'block' has notes about the table. */
static void add_notes(struct dps_run_summary_table *state, const struct dps_block *block)
{
    const struct dps_table *table = state->intervals.table;
    if (!dps_table_is_scaled(table) || strcmp(block->table->annotates, table->name) != 0 ||
        !block->table->n_labels || (state->notes && state->notes != block->table) ||
        state->notes_generation == block->generation)
        return;
    state->notes = block->table;
    state->notes_generation = block->generation;
    DPS_EACH (note, &block->rows) {
        struct dps_sum *sum = find_sum(state, *note);
        if (sum && !sum->note)
            sum->note = dps_row_ref(*note);
    }
}

static void add_events(struct dps_run_summary *summary, struct dps_cursor events)
{
    for (struct dps_event event; dps_event_next(&events, &event);) {
        if (strcmp(event.type, DPS_EVENT_COMMAND_EXIT) != 0)
            continue;
        summary->command = (struct dps_command_end){
            .seen = true,
            .status = dps_event_int_of(&event, "status"),
            .signal = dps_event_int_of(&event, "signal"),
            .user_ns = dps_event_int_of(&event, "user_ns"),
            .system_ns = dps_event_int_of(&event, "system_ns"),
            .max_rss_bytes = dps_event_int_of(&event, "max_rss_bytes"),
        };
    }
}

void dps_run_summary_add(struct dps_run_summary *summary, const struct dps_frame *frame)
{
    add_events(summary, frame->events);
    summary->paused_ns += dps_frame_pause_ns(frame, &summary->span, &summary->run);
    dps_span_include(&summary->span, frame);
    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_table *table = frame->blocks[i]->table;
        if ((table->n_columns || !table->n_labels) && !add_block(summary, frame->blocks[i], frame))
            summary->out_of_memory = true;
        for (size_t j = 0; table->annotates && j < summary->tables.n; j++)
            add_notes(&summary->tables.at[j], frame->blocks[i]);
    }
    summary->n_ticks += (frame->flags & DPS_FRAME_ENDS_TICK) != 0;
}

int dps_run_summary_finish(struct dps_run_summary *summary, struct dps_error *err)
{
    DPS_EACH (table, &summary->tables)
        summary->out_of_memory |= !dps_intervals_finish(&table->intervals);
    return summary->out_of_memory ? dps_no_memory(err) : 0;
}

void dps_run_summary_free(struct dps_run_summary *summary)
{
    DPS_EACH (table, &summary->tables) {
        dps_intervals_free(&table->intervals);
        DPS_EACH (sum, &table->sums) {
            dps_row_unref(sum->row);
            dps_row_unref(sum->note);
        }
        dps_map_free(&table->sums);
        for (size_t i = 0; i < table->n_best; i++)
            free_best(table->best[i]);
    }
    dps_map_free(&summary->tables);
}
