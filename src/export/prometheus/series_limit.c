#include "export/prometheus/series_limit.h"

#include "series/counter.h"

/* What a row did this long ago weighs about a third. */
#define MEMORY_NS (300 * DPS_SECOND)

/* A row gives up its seat only to one that is more than this many times as busy. */
#define MARGIN 2

/* Below this a row is idle.  Fading for ever would end in denormal numbers, which are slow. */
#define LEAST_SCORE 1e-3F

struct limited_row {
    uint64_t id;
    uint64_t seen; /* The counters that have had a reading. */
    float score;   /* How busy it has been. */
    bool is_exposed;
    bool is_total;
    bool is_newborn; /* It was born since the block before, and has not yet stood for a seat. */
    struct dps_counter counters[]; /* For each metric. */
};

/* What holds for all rows of one block. */
struct round {
    struct dps_series_limit *limit;
    const struct dps_block *block;
    uint64_t counters, ranking; /* Sets of metrics. */
    float fading;
};

static size_t state_words(const struct dps_table *table)
{
    return (sizeof(struct limited_row) + table->n_metrics * sizeof(struct dps_counter)) /
           sizeof(uint64_t);
}

static struct limited_row *state_at(const struct dps_series_limit *limit, size_t index)
{
    return (struct limited_row *)&limit->words.at[index * state_words(limit->table)];
}

/* New rows come last, so those that stay are the first of the block. */
static bool follow(struct dps_series_limit *limit, const struct dps_block *block)
{
    if (limit->generation == block->generation)
        return true;
    size_t n_words = state_words(limit->table);
    if (!dps_array_reserve(&limit->words, block->rows.n * n_words))
        return false;

    size_t kept = 0;
    for (size_t i = 0; i < limit->n_rows && kept < block->rows.n; i++) {
        if (state_at(limit, i)->id != block->rows.at[kept]->id)
            continue;
        if (kept < i)
            memcpy(state_at(limit, kept), state_at(limit, i), n_words * sizeof(uint64_t));
        kept++;
    }
    for (size_t i = kept; i < block->rows.n; i++) {
        const struct dps_row *row = block->rows.at[i];
        struct limited_row *state = memset(state_at(limit, i), 0, n_words * sizeof(uint64_t));
        state->id = row->id;
        state->is_total = row->flags & DPS_ROW_TOTAL;
        state->is_newborn = limit->time_ns && dps_row_born_since(row, limit->time_ns);
        state->seen = state->is_newborn ? UINT64_MAX : 0;
    }
    limit->n_rows = block->rows.n;
    limit->generation = block->generation;
    return true;
}

static void step_row(const struct round *round, struct limited_row *state,
                     const struct dps_values *values)
{
    struct dps_series_limit *limit = round->limit;
    float score = state->score * round->fading;
    DPS_EACH_BIT (i, values->present & round->counters) {
        uint64_t increase;
        dps_counter_step(&state->counters[i], values->raw[i], &increase);
        if (!increase || !(state->seen & DPS_BIT(i)))
            continue;
        score += round->ranking & DPS_BIT(i) ? (float)increase : 0;
        limit->omitted_increase[i] += state->is_exposed || state->is_newborn ? 0 : increase;
    }
    DPS_EACH_BIT (i, values->present & round->ranking & ~round->counters) {
        double level = dps_metric_number(&limit->table->metrics[i], values->raw[i]);
        score = DPS_MAX(score, (float)level);
    }
    state->seen |= values->present;
    state->score = score < LEAST_SCORE ? 0 : score;
}

static bool score_notes(struct dps_series_limit *limit, const struct dps_block *block,
                        const struct dps_block *subject)
{
    DPS_ARRAY(struct dps_row *) shown = { 0 };
    if (!dps_array_reserve(&shown, subject->rows.n))
        return false;
    DPS_EACH (row, &subject->rows)
        shown.at[shown.n++] = *row;
    dps_array_sort(&shown, dps_row_pointers_compare);
    for (size_t i = 0; i < block->rows.n; i++) {
        bool is_wanted = shown.n && bsearch(&block->rows.at[i], shown.at, shown.n,
                                            sizeof(struct dps_row *), dps_row_pointers_compare);
        state_at(limit, i)->score = is_wanted;
    }
    dps_array_free(&shown);
    return true;
}

/* Among equals a seated row stays, and then the one that has counted most in its life comes in. */
static struct dps_contender contender_of(const struct round *round, size_t index)
{
    const struct limited_row *state = state_at(round->limit, index);
    float score = state->is_exposed ? state->score * MARGIN : state->score;
    uint32_t key; /* The bits of positive floats are in their order. */
    memcpy(&key, &score, sizeof key);
    uint64_t lifetime = state->counters[__builtin_ctzll(round->ranking)].last;
    return (struct dps_contender){ key, state->is_exposed ? UINT64_MAX : lifetime,
                                   (uint32_t)index };
}

/* Keeps as many as there are seats, and returns the last of those. */
static struct dps_contender thin_out(struct dps_series_limit *limit)
{
    dps_rank_places(limit->contenders.at, limit->contenders.n, limit->max_rows - 1,
                    limit->max_rows);
    limit->contenders.n = limit->max_rows;
    return limit->contenders.at[limit->max_rows - 1];
}

/* The contenders never are more than twice the seats: most rows fail at the bar. */
static bool elect(const struct round *round)
{
    struct dps_series_limit *limit = round->limit;
    if (!dps_array_reserve(&limit->contenders, 2 * limit->max_rows))
        return false;
    limit->contenders.n = 0;
    struct dps_contender bar = { 0 };
    bool has_bar = false;
    for (size_t i = 0; i < limit->n_rows; i++) {
        struct dps_contender next = contender_of(round, i);
        struct limited_row *state = state_at(limit, i);
        if (state->is_exposed)
            state->is_exposed = false;
        bool passes = !has_bar || next.key > bar.key || (next.key == bar.key && next.tie > bar.tie);
        if (!passes || state->is_total)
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
        state_at(limit, winner->index)->is_exposed = true;
    return true;
}

/* A driver may read zeros while its link is down.  Prometheus would take that for a reset, and the
 * return of the old value for a flood. */
static void hide_fallen(const struct round *round, const struct limited_row *state,
                        struct dps_values *values)
{
    DPS_EACH_BIT (i, values->present & round->counters) {
        if (state->counters[i].fell_from)
            values->present &= ~DPS_BIT(i);
    }
}

static void fill(const struct round *round, struct dps_snapshot *snapshot)
{
    struct dps_series_limit *limit = round->limit;
    for (size_t i = 0; i < limit->n_rows; i++) {
        struct limited_row *state = state_at(limit, i);
        const struct dps_values *values = dps_block_at(round->block, i);
        if (state->is_exposed) {
            hide_fallen(round, state, dps_snapshot_add(snapshot, round->block->rows.at[i], values));
        } else if (!state->is_total) {
            limit->was_capped = true;
            DPS_EACH_BIT (metric, values->present)
                snapshot->n_omitted[metric]++;
            DPS_EACH_BIT (metric, state->is_newborn ? values->present & round->counters : 0)
                limit->omitted_increase[metric] += values->raw[metric];
        }
        if (state->is_newborn)
            state->is_newborn = false;
    }
    snapshot->n_live = snapshot->block.rows.n;
}

struct dps_snapshot *dps_series_limit_take(struct dps_series_limit *limit,
                                           const struct dps_frame *frame,
                                           const struct dps_block *block,
                                           const struct dps_snapshot *subject)
{
    const struct dps_table *table = limit->table;
    struct round round = { limit, block, dps_table_counters(table),
                           table->n_columns ? table->columns->sum : DPS_BIT(0),
                           (float)MEMORY_NS /
                               (float)(MEMORY_NS + frame->time_ns - limit->time_ns) };
    if (!follow(limit, block))
        return NULL;
    limit->time_ns = frame->time_ns;

    bool all_fit = block->rows.n <= limit->max_rows;
    for (size_t i = 0; i < limit->n_rows; i++) {
        struct limited_row *state = state_at(limit, i);
        if (state->is_total)
            continue;
        if (all_fit)
            state->is_exposed = true;
        step_row(&round, state, dps_block_at(block, i));
    }
    if (!all_fit && ((subject && !score_notes(limit, block, &subject->block)) || !elect(&round)))
        return NULL;

    struct dps_snapshot *snapshot =
        dps_snapshot_new(table, DPS_MIN(block->rows.n, limit->max_rows));
    if (!snapshot)
        return NULL;
    snapshot->time_ns = frame->time_ns;
    snapshot->period_ns = frame->period_ns;
    fill(&round, snapshot);
    return snapshot;
}

void dps_series_limit_free(struct dps_series_limit *limit)
{
    dps_array_free(&limit->words);
    dps_array_free(&limit->contenders);
}
