#include "series/run_summary.h"

#include <math.h>

#include "metric/format.h"

struct summary_scope {
    struct dps_run_summary *digest;
    struct dps_run_summary_table *table;
};

static double sum_figures(const struct dps_table *table, const struct dps_run_summary_row *row,
                          uint64_t mask)
{
    double sum = mask & row->known ? 0 : NAN;
    DPS_EACH_BIT (metric, mask & row->known)
        sum += dps_metric_number(&table->metrics[metric], row->words[table->n_metrics + metric]);
    return sum;
}

double dps_run_summary_value(const struct dps_table *table, const struct dps_run_summary_row *row,
                             const struct dps_column *column)
{
    double value = sum_figures(table, row, column->sum);
    if (column->per)
        value /= sum_figures(table, row, column->per);
    return isfinite(value) ? value : NAN;
}

uint64_t dps_run_summary_total(const struct dps_table *table, const struct dps_run_summary_row *row,
                               const struct dps_column *column)
{
    uint64_t total = 0;
    DPS_EACH_BIT (metric, column->sum & row->known)
        total += row->words[table->n_metrics + metric];
    return total;
}

static double alerts(const struct dps_table *table, const struct dps_run_summary_row *row)
{
    double sum = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        double value = dps_run_summary_value(table, row, &table->columns[i]);
        if (dps_column_alerts(&table->columns[i], row->member.row) && value > 0)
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
    int order = dps_row_compare_totals(a->member.row, b->member.row);
    order = order ?: DPS_COMPARE(alerts(table, b), alerts(table, a));
    order = order ?: DPS_COMPARE(lead(table, b), lead(table, a));
    return order < 0;
}

static struct dps_scaler *scaler_of(const struct dps_table *table, struct dps_run_summary_row *row)
{
    return (struct dps_scaler *)&row->words[3 * table->n_metrics];
}

static void add_to_sum(const struct summary_scope *scope, struct dps_run_summary_row *row)
{
    const struct dps_table *table = scope->table->row_map.table;
    const uint64_t *total = &row->words[table->n_metrics + DPS_SCALED_COUNT];
    struct dps_sum *sum = dps_sums_find(&scope->table->sums, row->member.row);
    if (sum)
        dps_sum_add(sum, scaler_of(table, row),
                    row->known & DPS_BIT(DPS_SCALED_COUNT) ? total : NULL);
    else
        scope->digest->out_of_memory = true;
    dps_row_state_free(&row->member);
}

static void row_left(void *context, struct dps_row_state *member)
{
    struct dps_run_summary_table *state = ((const struct summary_scope *)context)->table;
    const struct dps_table *table = state->row_map.table;
    struct dps_run_summary_row *row = (struct dps_run_summary_row *)member;
    if (dps_table_is_scaled(table)) {
        add_to_sum(context, row);
        return;
    }
    bool is_main = table->flags & DPS_TABLE_MAIN;
    if (!(is_main && is_active(table, row)) && alerts(table, row) == 0) {
        state->n_unmeasured +=
            is_main && isnan(dps_run_summary_value(table, row, &table->columns[0]));
        dps_row_state_free(member);
        return;
    }

    state->n_active++;
    for (size_t i = 0; i < state->n_best; i++) {
        if (ranks_before(table, row, state->best[i])) {
            struct dps_run_summary_row *displaced = state->best[i];
            state->best[i] = row;
            row = displaced;
        }
    }
    if (state->n_best < DPS_RUN_SUMMARY_ROWS)
        state->best[state->n_best++] = row;
    else
        dps_row_state_free(&row->member);
}

static void row_joined(void *context, struct dps_row_state *member)
{
    const struct summary_scope *scope = context;
    scope->table->n_rows++;
    if (dps_row_born_since(member->row, scope->digest->span.start_ns))
        ((struct dps_run_summary_row *)member)->seen = UINT64_MAX;
}

static void row_resumed(void *context, struct dps_row_state *member)
{
    const struct summary_scope *scope = context;
    struct dps_run_summary_row *row = (struct dps_run_summary_row *)member;
    size_t n_metrics = scope->table->row_map.table->n_metrics;
    for (size_t i = 0; i < n_metrics; i++)
        row->words[i] = row->words[2 * n_metrics + i] = 0;
    row->seen = dps_row_born_since(member->row, scope->digest->span.start_ns) ? UINT64_MAX : 0;
}

static void add_count(const struct dps_table *table, struct dps_run_summary_row *row, size_t index,
                      uint64_t raw)
{
    uint64_t *fell_from = &row->words[2 * table->n_metrics + index];
    struct dps_counter counter = { row->words[index], *fell_from };
    uint64_t increase;
    if (dps_counter_step(&counter, raw, &increase) != DPS_FELL && row->seen & DPS_BIT(index)) {
        row->words[table->n_metrics + index] += increase;
        row->known |= DPS_BIT(index);
    }
    *fell_from = counter.fell_from;
}

static bool is_idle(const struct dps_run_summary_row *row, const struct dps_values *values)
{
    DPS_EACH_BIT (index, values->present) {
        if (row->words[index] != values->raw[index])
            return false;
    }
    return !(values->present & ~(row->known & row->seen));
}

static void add_values(const struct dps_table *table, struct dps_run_summary_row *row,
                       const struct dps_values *values)
{
    /* Most rows of a large table are idle. */
    if (is_idle(row, values))
        return;

    uint64_t *figures = &row->words[table->n_metrics];
    DPS_EACH_BIT (index, values->present) {
        const struct dps_metric *metric = &table->metrics[index];
        uint64_t raw = values->raw[index];
        if (metric->kind == DPS_COUNTER) {
            add_count(table, row, index, raw);
        } else if (!(row->known & DPS_BIT(index)) ||
                   dps_metric_number(metric, raw) > dps_metric_number(metric, figures[index])) {
            figures[index] = raw;
            row->known |= DPS_BIT(index);
        }
        row->words[index] = raw;
    }
    row->seen |= values->present;
}

static struct dps_run_summary_table *find_table(struct dps_run_summary *digest,
                                                const struct dps_table *table)
{
    for (size_t i = 0; i < digest->tables.n; i++) {
        if (digest->tables.at[i].row_map.table == table)
            return &digest->tables.at[i];
    }
    struct dps_run_summary_table fresh = { .row_map.table = table };
    return dps_array_push(&digest->tables, fresh) ? &digest->tables.at[digest->tables.n - 1] : NULL;
}

static bool has_warning(struct dps_cursor events)
{
    for (struct dps_event event; dps_event_next(&events, &event);) {
        if (!strcmp(event.type, DPS_EVENT_WARNING))
            return true;
    }
    return false;
}

static bool add_block(struct dps_run_summary *digest, const struct dps_block *block,
                      const struct dps_frame *frame)
{
    struct dps_run_summary_table *table = find_table(digest, block->table);
    struct summary_scope scope = { digest, table };
    bool is_scaled = dps_table_is_scaled(block->table);
    size_t size = sizeof(struct dps_run_summary_row) +
                  3 * block->table->n_metrics * sizeof(uint64_t) +
                  (is_scaled ? sizeof(struct dps_scaler) : 0);
    struct dps_row_map_hooks hooks = { size, row_joined, row_left, &scope,
                                       is_scaled ? NULL : row_resumed };
    if (!table || !dps_row_map_follow(&table->row_map, block, &hooks))
        return false;
    table->n_readings++;
    table->has_warned |= block->table->flags & DPS_TABLE_SPARSE && has_warning(frame->events);
    for (size_t i = 0; i < block->rows.n; i++) {
        struct dps_run_summary_row *row =
            (struct dps_run_summary_row *)table->row_map.members.at[i];
        const struct dps_values *values = dps_block_at(block, i);
        dps_values_room room;
        if (is_scaled)
            values = dps_scaler_step(scaler_of(block->table, row), block->table, values, room);
        add_values(block->table, row, values);
    }
    return true;
}

/* Gives each sum the first note about it, if 'block' has such. */
static bool add_notes(struct dps_run_summary_table *state, const struct dps_block *block)
{
    const struct dps_table *table = state->row_map.table;
    if (!dps_table_is_scaled(table) || strcmp(block->table->annotates, table->name) != 0 ||
        !block->table->n_labels || (state->notes && state->notes != block->table) ||
        state->notes_generation == block->generation)
        return true;
    state->notes = block->table;
    state->notes_generation = block->generation;
    DPS_EACH (note, &block->rows) {
        struct dps_sum *sum = dps_sums_find(&state->sums, *note);
        if (!sum)
            return false;
        sum->note = sum->note ?: dps_row_ref(*note);
    }
    return true;
}

static void add_own(const struct dps_frame *frame, const char *name, bool first,
                    struct dps_counter *counter, uint64_t *total)
{
    uint64_t raw;
    uint64_t increase;
    if (!dps_frame_find(frame, name, &raw))
        return;
    if (first)
        *counter = (struct dps_counter){ 0 };
    dps_counter_step(counter, raw, &increase);
    *total += first ? 0 : increase;
}

static void add_events(struct dps_run_summary *digest, struct dps_cursor events)
{
    for (struct dps_event event; dps_event_next(&events, &event);) {
        if (strcmp(event.type, DPS_EVENT_COMMAND_EXIT) != 0)
            continue;
        digest->command = (struct dps_command_end){
            .seen = true,
            .status = dps_event_int_of(&event, "status"),
            .signal = dps_event_int_of(&event, "signal"),
            .user_ns = dps_event_int_of(&event, "user_ns"),
            .system_ns = dps_event_int_of(&event, "system_ns"),
            .max_rss_bytes = dps_event_int_of(&event, "max_rss_bytes"),
        };
    }
}

void dps_run_summary_add(struct dps_run_summary *digest, const struct dps_frame *frame)
{
    add_events(digest, frame->events);
    dps_span_include(&digest->span, frame);
    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_table *table = frame->blocks[i]->table;
        if (table->n_columns && !add_block(digest, frame->blocks[i], frame))
            digest->out_of_memory = true;
        for (size_t j = 0; table->annotates && j < digest->tables.n; j++)
            digest->out_of_memory |= !add_notes(&digest->tables.at[j], frame->blocks[i]);
    }
    if (dps_frame_starts_run(frame, &digest->run))
        digest->has_own = false;
    if (frame->flags & DPS_FRAME_ENDS_TICK) {
        bool first = !digest->has_own;
        digest->has_own = true;
        digest->n_ticks++;
        add_own(frame, DPS_METRIC_MISSED, first, &digest->missed, &digest->n_missed_ticks);
        add_own(frame, DPS_METRIC_OWN_CPU, first, &digest->cpu, &digest->own_cpu_ns);
    }
}

int dps_run_summary_finish(struct dps_run_summary *digest, struct dps_error *err)
{
    for (size_t i = 0; i < digest->tables.n; i++) {
        struct dps_run_summary_table *table = &digest->tables.at[i];
        for (size_t j = 0; j < table->row_map.members.n; j++)
            row_left(&(struct summary_scope){ digest, table }, table->row_map.members.at[j]);
        table->row_map.members.n = 0;
    }
    return digest->out_of_memory ? dps_no_memory(err) : 0;
}

void dps_run_summary_free(struct dps_run_summary *digest)
{
    for (size_t i = 0; i < digest->tables.n; i++) {
        struct dps_run_summary_table *table = &digest->tables.at[i];
        dps_row_map_free(&table->row_map);
        dps_sums_free(&table->sums);
        for (size_t j = 0; j < table->n_best; j++)
            dps_row_state_free(&table->best[j]->member);
    }
    dps_array_free(&digest->tables);
}
