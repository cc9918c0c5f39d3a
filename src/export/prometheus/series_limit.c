#include "export/prometheus/series_limit.h"

#include <string.h>

/* A row's score decays exponentially, with this time constant. */
#define MEMORY_NS (300 * DPS_SECOND)

/* An exposed row gives way only to one that is more than this many times as busy. */
#define MARGIN 2

/* Below this a row is idle.  Fading for ever would end in denormal numbers, which are slow. */
#define LEAST_SCORE 1e-3F

struct limited_row {
    struct dps_row_state state;
    uint64_t fallen; /* As in its latest interval. */
    float score;     /* How busy it has been. */
    bool is_exposed;
    bool is_newborn; /* It was born since the block before, and has not yet been ranked. */
};

static struct limited_row *row_at(const struct dps_series_limit *limit, size_t index)
{
    return (struct limited_row *)limit->intervals.states.at[index];
}

/* Prometheus adds up the other rows itself, and would count a total twice. */
static bool row_joined(void *owner, void *state)
{
    return !(((struct dps_row_state *)state)->row->flags & DPS_ROW_TOTAL);
}

static void take_interval(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_series_limit *limit = owner;
    struct limited_row *row = state;
    float busy = (float)dps_interval_sum(interval, limit->ranking);
    float before = row->score * limit->fading;
    float score =
        limit->ranking & limit->intervals.counters ? before + busy : DPS_MAX(before, busy);
    row->score = score < LEAST_SCORE ? 0 : score;
    row->fallen = interval->fallen;
    row->is_newborn = interval->is_first && interval->changed;

    bool all_fit = limit->intervals.states.n <= limit->max_rows;
    row->is_exposed |= all_fit;
    DPS_EACH_BIT (i, row->is_exposed || row->is_newborn ? 0 : interval->changed)
        limit->omitted_increase[i] += interval->increase[i];
}

void dps_series_limit_init(struct dps_series_limit *limit, const struct dps_table *table,
                           size_t max_rows)
{
    static const struct dps_interval_consumer consumer = { row_joined, take_interval };
    *limit = (struct dps_series_limit){
        .intervals = { .table = table,
                       .consumer = &consumer,
                       .metrics = dps_table_all(table),
                       .state_size = sizeof(struct limited_row),
                       .start_ns = INT64_MAX,
                       .is_raw = true },
        .max_rows = max_rows,
        .ranking = table->n_columns ? table->columns->sum : DPS_BIT(0),
    };
}

/* A note is worth exposing if the row that it is about is exposed. */
static bool score_notes(struct dps_series_limit *limit, const struct dps_block *block,
                        const struct dps_block *annotated)
{
    struct dps_note_index exposed = { 0 };
    if (!dps_note_index_follow(&exposed, annotated))
        return false;
    const struct dps_row *const *found;
    for (size_t i = 0; i < block->rows.n; i++)
        row_at(limit, i)->score = dps_note_index_find(&exposed, block->rows.at[i], &found) > 0;
    dps_note_index_free(&exposed);
    return true;
}

/* Ties go to a row that is exposed already, and then to the one with the highest raw count. */
static struct dps_contender contender_of(const struct dps_series_limit *limit,
                                         const struct dps_block *block, size_t index)
{
    const struct limited_row *row = row_at(limit, index);
    float score = row->is_exposed ? row->score * MARGIN : row->score;
    uint32_t key; /* The bits of positive floats are in their order. */
    memcpy(&key, &score, sizeof key);
    const struct dps_values *values = dps_block_at(block, index);
    uint64_t counted = values->present & limit->ranking & limit->intervals.counters;
    uint64_t lifetime = counted ? values->raw[__builtin_ctzll(counted)] : 0;
    return (struct dps_contender){ key, row->is_exposed ? UINT64_MAX : lifetime, (uint32_t)index };
}

/* Keeps the best 'max_rows' contenders, and returns the last of those. */
static struct dps_contender thin_out(struct dps_series_limit *limit)
{
    dps_rank_places(limit->contenders.at, limit->contenders.n, limit->max_rows - 1,
                    limit->max_rows);
    limit->contenders.n = limit->max_rows;
    return limit->contenders.at[limit->max_rows - 1];
}

/* Most rows fall short of the worst one that is kept, so twice 'max_rows' is room enough. */
static bool expose_busiest(struct dps_series_limit *limit, const struct dps_block *block)
{
    if (!dps_array_reserve(&limit->contenders, 2 * limit->max_rows))
        return false;
    limit->contenders.n = 0;
    struct dps_contender bar = { 0 };
    bool has_bar = false;
    for (size_t i = 0; i < block->rows.n; i++) {
        struct dps_contender next = contender_of(limit, block, i);
        struct limited_row *row = row_at(limit, i);
        row->is_exposed = false;
        bool passes = !has_bar || next.key > bar.key || (next.key == bar.key && next.tie > bar.tie);
        if (!passes || row->state.is_ignored)
            continue;
        limit->contenders.at[limit->contenders.n++] = next;
        if (limit->contenders.n == 2 * limit->max_rows) {
            bar = thin_out(limit);
            has_bar = true;
        }
    }
    if (limit->contenders.n > limit->max_rows)
        thin_out(limit);
    DPS_EACH (winner, &limit->contenders)
        row_at(limit, winner->index)->is_exposed = true;
    return true;
}

static void fill(struct dps_series_limit *limit, const struct dps_block *block,
                 struct dps_snapshot *snapshot)
{
    for (size_t i = 0; i < block->rows.n; i++) {
        const struct limited_row *row = row_at(limit, i);
        const struct dps_values *values = dps_block_at(block, i);
        if (row->is_exposed) {
            /* A driver may read zeros while its link is down.  Prometheus would take that for a
             * reset, and the return of the old value for a flood. */
            dps_snapshot_add(snapshot, block->rows.at[i], values)->present &= ~row->fallen;
        } else if (!row->state.is_ignored) {
            limit->was_capped = true;
            DPS_EACH_BIT (metric, values->present)
                snapshot->n_omitted[metric]++;
            DPS_EACH_BIT (metric, row->is_newborn ? values->present & limit->intervals.counters : 0)
                limit->omitted_increase[metric] += values->raw[metric];
        }
    }
    snapshot->n_live = snapshot->block.rows.n;
}

struct dps_snapshot *dps_series_limit_take(struct dps_series_limit *limit,
                                           const struct dps_frame *frame,
                                           const struct dps_block *block,
                                           const struct dps_snapshot *annotated)
{
    struct dps_intervals *intervals = &limit->intervals;
    limit->fading = (float)MEMORY_NS / (float)(MEMORY_NS + frame->time_ns - intervals->time_ns);
    intervals->failed = false; /* A server outlives a lack of memory. */
    if (!dps_intervals_add(intervals, frame, block))
        return NULL;
    intervals->start_ns = frame->time_ns;

    if (block->rows.n > limit->max_rows) {
        if (annotated && !score_notes(limit, block, &annotated->block))
            return NULL;
        if (!expose_busiest(limit, block))
            return NULL;
    }
    struct dps_snapshot *snapshot =
        dps_snapshot_new(block->table, DPS_MIN(block->rows.n, limit->max_rows));
    if (!snapshot)
        return NULL;
    snapshot->time_ns = frame->time_ns;
    snapshot->period_ns = frame->period_ns;
    fill(limit, block, snapshot);
    return snapshot;
}

void dps_series_limit_free(struct dps_series_limit *limit)
{
    dps_intervals_free(&limit->intervals);
    dps_array_free(&limit->contenders);
}
