#include "export/prometheus/seats.h"

#include "model/counter.h"

/* What a row did this long ago weighs about a third. */
#define MEMORY_NS (300 * DPS_SECOND)

/* A row gives up its seat only to one that is more than this many times as busy. */
#define MARGIN 2

/* Below this a row is idle.  Fading for ever would end in denormal numbers, which are slow. */
#define LEAST_SCORE 1e-3F

struct state {
    uint64_t id;
    uint64_t seen; /* The counters that have had a reading. */
    float score;   /* How busy it has been. */
    bool is_seated;
    bool is_total;
    bool is_newborn; /* It was born since the block before, and has not yet stood for a seat. */
    struct dps_counter counters[]; /* For each metric. */
};

/* What holds for all rows of one block. */
struct round {
    struct dps_seats *seats;
    const struct dps_block *block;
    uint64_t counters, ranking; /* Sets of metrics. */
    float fading;
};

static size_t state_words(const struct dps_table *table)
{
    return (sizeof(struct state) + table->n_metrics * sizeof(struct dps_counter)) /
           sizeof(uint64_t);
}

static struct state *state_at(const struct dps_seats *seats, size_t index)
{
    return (struct state *)&seats->words.at[index * state_words(seats->table)];
}

/* New rows come last, so those that stay are the first of the block. */
static bool follow(struct dps_seats *seats, const struct dps_block *block)
{
    if (seats->generation == block->generation)
        return true;
    size_t n_words = state_words(seats->table);
    if (!dps_array_reserve(&seats->words, block->rows.n * n_words))
        return false;

    size_t kept = 0;
    for (size_t i = 0; i < seats->n_rows && kept < block->rows.n; i++) {
        if (state_at(seats, i)->id != block->rows.at[kept]->id)
            continue;
        if (kept < i)
            memcpy(state_at(seats, kept), state_at(seats, i), n_words * sizeof(uint64_t));
        kept++;
    }
    for (size_t i = kept; i < block->rows.n; i++) {
        const struct dps_row *row = block->rows.at[i];
        struct state *state = memset(state_at(seats, i), 0, n_words * sizeof(uint64_t));
        state->id = row->id;
        state->is_total = row->flags & DPS_ROW_TOTAL;
        state->is_newborn = seats->time_ns && dps_row_born_since(row, seats->time_ns);
        state->seen = state->is_newborn ? UINT64_MAX : 0;
    }
    seats->n_rows = block->rows.n;
    seats->generation = block->generation;
    return true;
}

static void step_row(const struct round *round, struct state *state,
                     const struct dps_values *values)
{
    struct dps_seats *seats = round->seats;
    float score = state->score * round->fading;
    DPS_EACH_BIT (i, values->present & round->counters) {
        uint64_t increase;
        dps_counter_step(&state->counters[i], values->raw[i], &increase);
        if (!increase || !(state->seen & DPS_BIT(i)))
            continue;
        score += round->ranking & DPS_BIT(i) ? (float)increase : 0;
        seats->omitted_increase[i] += state->is_seated || state->is_newborn ? 0 : increase;
    }
    DPS_EACH_BIT (i, values->present & round->ranking & ~round->counters) {
        double level = dps_metric_number(&seats->table->metrics[i], values->raw[i]);
        score = DPS_MAX(score, (float)level);
    }
    state->seen |= values->present;
    state->score = score < LEAST_SCORE ? 0 : score;
}

static bool score_notes(struct dps_seats *seats, const struct dps_block *block,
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
        state_at(seats, i)->score = is_wanted;
    }
    dps_array_free(&shown);
    return true;
}

/* Among equals a seated row stays, and then the one that has counted most in its life comes in. */
static struct dps_contender contender_of(const struct round *round, size_t index)
{
    const struct state *state = state_at(round->seats, index);
    float score = state->is_seated ? state->score * MARGIN : state->score;
    uint32_t key; /* The bits of positive floats are in their order. */
    memcpy(&key, &score, sizeof key);
    uint64_t lifetime = state->counters[__builtin_ctzll(round->ranking)].last;
    return (struct dps_contender){ key, state->is_seated ? UINT64_MAX : lifetime, (uint32_t)index };
}

/* Keeps as many as there are seats, and returns the last of those. */
static struct dps_contender thin_out(struct dps_seats *seats)
{
    dps_rank_places(seats->contenders.at, seats->contenders.n, seats->n_seats - 1, seats->n_seats);
    seats->contenders.n = seats->n_seats;
    return seats->contenders.at[seats->n_seats - 1];
}

/* The contenders never are more than twice the seats: most rows fail at the bar. */
static bool elect(const struct round *round)
{
    struct dps_seats *seats = round->seats;
    if (!dps_array_reserve(&seats->contenders, 2 * seats->n_seats))
        return false;
    seats->contenders.n = 0;
    struct dps_contender bar = { 0 };
    bool has_bar = false;
    for (size_t i = 0; i < seats->n_rows; i++) {
        struct dps_contender next = contender_of(round, i);
        struct state *state = state_at(seats, i);
        if (state->is_seated)
            state->is_seated = false;
        bool passes = !has_bar || next.key > bar.key || (next.key == bar.key && next.tie > bar.tie);
        if (!passes || state->is_total)
            continue;
        seats->contenders.at[seats->contenders.n++] = next;
        if (seats->contenders.n == 2 * seats->n_seats) {
            bar = thin_out(seats);
            has_bar = true;
        }
    }
    if (seats->contenders.n > seats->n_seats)
        thin_out(seats);
    DPS_EACH (winner, &seats->contenders)
        state_at(seats, winner->index)->is_seated = true;
    return true;
}

/* A driver may read zeros while its link is down.  Prometheus would take that for a reset, and the
 * return of the old value for a flood. */
static void hide_fallen(const struct round *round, const struct state *state,
                        struct dps_values *values)
{
    DPS_EACH_BIT (i, values->present & round->counters) {
        if (state->counters[i].fell_from)
            values->present &= ~DPS_BIT(i);
    }
}

static void fill(const struct round *round, struct dps_excerpt *excerpt)
{
    struct dps_seats *seats = round->seats;
    for (size_t i = 0; i < seats->n_rows; i++) {
        struct state *state = state_at(seats, i);
        const struct dps_values *values = dps_block_at(round->block, i);
        if (state->is_seated) {
            hide_fallen(round, state, dps_excerpt_add(excerpt, round->block->rows.at[i], values));
        } else if (!state->is_total) {
            seats->was_capped = true;
            DPS_EACH_BIT (metric, values->present)
                excerpt->n_omitted[metric]++;
            DPS_EACH_BIT (metric, state->is_newborn ? values->present & round->counters : 0)
                seats->omitted_increase[metric] += values->raw[metric];
        }
        if (state->is_newborn)
            state->is_newborn = false;
    }
    excerpt->n_live = excerpt->block.rows.n;
}

struct dps_excerpt *dps_seats_take(struct dps_seats *seats, const struct dps_frame *frame,
                                   const struct dps_block *block, const struct dps_excerpt *subject)
{
    const struct dps_table *table = seats->table;
    struct round round = { seats, block, dps_table_counters(table),
                           table->n_columns ? table->columns->sum : DPS_BIT(0),
                           (float)MEMORY_NS /
                               (float)(MEMORY_NS + frame->time_ns - seats->time_ns) };
    if (!follow(seats, block))
        return NULL;
    seats->time_ns = frame->time_ns;

    bool all_fit = block->rows.n <= seats->n_seats;
    for (size_t i = 0; i < seats->n_rows; i++) {
        struct state *state = state_at(seats, i);
        if (state->is_total)
            continue;
        if (all_fit)
            state->is_seated = true;
        step_row(&round, state, dps_block_at(block, i));
    }
    if (!all_fit && ((subject && !score_notes(seats, block, &subject->block)) || !elect(&round)))
        return NULL;

    struct dps_excerpt *excerpt = dps_excerpt_new(table, DPS_MIN(block->rows.n, seats->n_seats));
    if (!excerpt)
        return NULL;
    excerpt->time_ns = frame->time_ns;
    excerpt->period_ns = frame->period_ns;
    fill(&round, excerpt);
    return excerpt;
}

void dps_seats_free(struct dps_seats *seats)
{
    dps_array_free(&seats->words);
    dps_array_free(&seats->contenders);
}
