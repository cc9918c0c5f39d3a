#include "series/stats.h"

#include <math.h>

#include "metric/select.h"
#include "series/counter.h"
#include "series/scaler.h"

struct open_stats_row {
    struct dps_row_state member;
    struct dps_series_stats tallies[]; /* A scaler follows, if a count that needs one is chosen. */
};

struct stats_scope {
    struct dps_stats *stats;
    struct dps_stats_table *table;
};

static size_t count_chosen(const struct dps_stats_table *table)
{
    return (size_t)__builtin_popcountll(table->chosen);
}

static bool scales(const struct dps_stats_table *table)
{
    return dps_table_is_scaled(table->row_map.table) && table->chosen & DPS_BIT(DPS_SCALED_COUNT);
}

static struct dps_scaler *scaler_of(const struct dps_stats_table *table,
                                    struct dps_row_state *member)
{
    return (struct dps_scaler *)&((struct open_stats_row *)member)->tallies[count_chosen(table)];
}

static void finish_scaled(struct dps_summary *summary, const struct dps_scaler *scaler)
{
    summary->is_scaled = true;
    summary->is_estimate = dps_scaler_total_is_estimate(scaler);
    summary->never_ran = dps_scaler_never_ran(scaler);
    summary->total = dps_scaler_complete(scaler, summary->total);
    if (!summary->never_ran)
        return;
    /* The zeros of a task that slept say nothing of the time in which it did not. */
    summary->has_total = false;
    summary->mean = summary->min = summary->p50 = summary->p95 = summary->p99 = summary->peak = NAN;
}

static void start_at_birth(const struct stats_scope *scope, struct dps_row_state *member)
{
    struct open_stats_row *live = (struct open_stats_row *)member;
    if (!dps_row_born_since(member->row, scope->stats->start_ns))
        return;
    for (size_t i = 0; i < count_chosen(scope->table); i++)
        dps_series_stats_start_at_zero(&live->tallies[i], member->row->born_ns);
}

static void row_joined(void *context, struct dps_row_state *member)
{
    const struct stats_scope *scope = context;
    const struct dps_stats_table *table = scope->table;
    start_at_birth(scope, member);
    if (!(table->row_map.table->flags & DPS_TABLE_SPARSE) || !table->n_readings ||
        !dps_row_born_since(member->row, scope->stats->start_ns))
        return;
    struct dps_series_stats *tally = ((struct open_stats_row *)member)->tallies;
    DPS_EACH_BIT (metric, table->chosen) {
        if (table->row_map.table->metrics[metric].kind == DPS_COUNTER)
            dps_series_stats_begin_with_zeros(tally, table->n_readings - 1,
                                              DPS_MAX(table->last_ns - table->first_ns, 0));
        tally++;
    }
}

static void row_resumed(void *context, struct dps_row_state *member)
{
    const struct stats_scope *scope = context;
    const struct dps_stats_table *table = scope->table;
    struct dps_series_stats *tally = ((struct open_stats_row *)member)->tallies;
    if (scales(table)) {
        struct dps_scaler *scaler = scaler_of(table, member);
        tally->total = dps_scaler_complete(scaler, tally->total);
        *scaler = (struct dps_scaler){ .enabled_ns = scaler->enabled_ns,
                                       .running_ns = scaler->running_ns };
    }
    DPS_EACH_BIT (metric, table->chosen) {
        if (!dps_series_stats_interrupt(tally++, &table->row_map.table->metrics[metric]))
            scope->stats->out_of_memory = true;
    }
    start_at_birth(scope, member);
}

static void free_live_row(const struct dps_stats_table *table, struct dps_row_state *member)
{
    for (size_t i = 0; i < count_chosen(table); i++)
        dps_sketch_free(&((struct open_stats_row *)member)->tallies[i].sketch);
    dps_row_state_free(member);
}

static void row_left(void *context, struct dps_row_state *member)
{
    const struct stats_scope *scope = context;
    struct dps_stats_table *table = scope->table;
    struct dps_stats_row *row = malloc(sizeof *row + count_chosen(table) * sizeof *row->summaries);
    if (row && dps_array_push(&table->rows, row)) {
        row->member.row = dps_row_ref(member->row);
        struct dps_series_stats *tally = ((struct open_stats_row *)member)->tallies;
        struct dps_summary *summary = row->summaries;
        DPS_EACH_BIT (metric, table->chosen) {
            if (!dps_series_stats_finish(tally++, &table->row_map.table->metrics[metric],
                                         summary++))
                scope->stats->out_of_memory = true;
        }
        if (scales(table))
            finish_scaled(row->summaries, scaler_of(table, member));
    } else {
        free(row);
        scope->stats->out_of_memory = true;
    }
    free_live_row(table, member);
}

static struct dps_stats_table *find_table(struct dps_stats *stats, const struct dps_table *table)
{
    for (size_t i = 0; i < stats->tables.n; i++) {
        if (stats->tables.at[i].row_map.table == table)
            return &stats->tables.at[i];
    }
    struct dps_stats_table fresh = { { table }, dps_table_select(table, stats->metrics) };
    return dps_array_push(&stats->tables, fresh) ? &stats->tables.at[stats->tables.n - 1] : NULL;
}

static bool add_block(struct dps_stats *stats, const struct dps_frame *frame,
                      const struct dps_block *block)
{
    struct dps_stats_table *table = find_table(stats, block->table);
    if (!table || !table->chosen)
        return table != NULL;
    struct stats_scope scope = { stats, table };
    size_t size = sizeof(struct open_stats_row) +
                  count_chosen(table) * sizeof(struct dps_series_stats) +
                  (scales(table) ? sizeof(struct dps_scaler) : 0);
    struct dps_row_map_hooks hooks = { size, row_joined, row_left, &scope, row_resumed };
    if (block->run != table->row_map.run)
        table->n_readings = 0;
    if (!dps_row_map_follow(&table->row_map, block, &hooks))
        return false;
    if (!table->n_readings++)
        table->first_ns = frame->time_ns;
    table->last_ns = frame->time_ns;

    bool ok = true;
    bool is_scaled = scales(table);
    for (size_t i = 0; i < block->rows.n; i++) {
        const struct dps_values *values = dps_block_at(block, i);
        struct dps_row_state *member = table->row_map.members.at[i];
        dps_values_room room;
        if (is_scaled)
            values = dps_scaler_step(scaler_of(table, member), block->table, values, room);
        ok &= dps_series_stats_add(((struct open_stats_row *)member)->tallies, block->table,
                                   table->chosen, values, frame);
    }
    return ok;
}

void dps_stats_add(struct dps_stats *stats, const struct dps_frame *frame)
{
    if (!stats->start_ns)
        stats->start_ns = frame->time_ns;
    for (size_t i = 0; i < frame->n_blocks && !stats->out_of_memory; i++) {
        if (!add_block(stats, frame, frame->blocks[i]))
            stats->out_of_memory = true;
    }
}

static int compare_rows(const void *a, const void *b)
{
    const struct dps_row *left = (*(struct dps_stats_row *const *)a)->member.row;
    const struct dps_row *right = (*(struct dps_stats_row *const *)b)->member.row;
    return dps_row_compare_totals(left, right) ?: dps_row_compare(left, right);
}

int dps_stats_finish(struct dps_stats *stats, struct dps_error *err)
{
    for (size_t i = 0; i < stats->tables.n; i++) {
        struct dps_stats_table *table = &stats->tables.at[i];
        for (size_t j = 0; j < table->row_map.members.n; j++)
            row_left(&(struct stats_scope){ stats, table }, table->row_map.members.at[j]);
        table->row_map.members.n = 0;
        dps_array_sort(&table->rows, compare_rows);
    }
    return stats->out_of_memory ? dps_no_memory(err) : 0;
}

void dps_stats_free(struct dps_stats *stats)
{
    for (size_t i = 0; i < stats->tables.n; i++) {
        struct dps_stats_table *table = &stats->tables.at[i];
        for (size_t j = 0; j < table->row_map.members.n; j++)
            free_live_row(table, table->row_map.members.at[j]);
        dps_array_free(&table->row_map.members);
        for (size_t j = 0; j < table->rows.n; j++)
            dps_row_state_free(&table->rows.at[j]->member);
        dps_array_free(&table->rows);
    }
    dps_array_free(&stats->tables);
}
