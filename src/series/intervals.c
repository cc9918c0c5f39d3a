#include "series/intervals.h"

#include <math.h>

#define LATE_PERIODS 3
#define COUNT_BIT DPS_BIT(DPS_SCALED_COUNT)

/* A row's memory holds a scaler if it needs one, the last reading of each metric up to the last one
 * that is followed, and then the consumer's state.  A metric that is absent or has fallen to zero
 * needs more.  That is rare, so it is allocated only for as long as it lasts. */
struct dps_lapses {
    uint64_t absent, fallen;
    struct lapse {
        int64_t read_ns;      /* While it is absent: the time of its last reading. */
        uint64_t fell_from;   /* While it has fallen: its reading before the fall, */
        int64_t fell_from_ns; /* and the time of that. */
    } at[];                   /* Indexed by metric. */
};

/* The bytes that come before a row's state. */
static size_t prefix_size(const struct dps_intervals *intervals)
{
    return (intervals->scales ? sizeof(struct dps_scaler) : 0) +
           intervals->metrics_end * sizeof(uint64_t);
}

static void *memory_of(const struct dps_intervals *intervals, const struct dps_row_state *state)
{
    return (char *)state - prefix_size(intervals);
}

const struct dps_scaler *dps_intervals_scaler(const struct dps_intervals *intervals,
                                              const struct dps_row_state *state)
{
    return intervals->scales ? memory_of(intervals, state) : NULL;
}

/* Takes 'row' into a state whose readings are all zero. */
static void start_row(const struct dps_intervals *intervals, struct dps_row_state *state,
                      struct dps_row *row)
{
    bool is_born = dps_row_born_since(row, intervals->start_ns);
    *state = (struct dps_row_state){
        .row = dps_row_ref(row), .is_new = true, .is_born = is_born, .is_ignored = state->is_ignored
    };
}

static void release_row(struct dps_row_state *state)
{
    dps_row_unref(state->row);
    free(state->lapses);
}

/* A scaled count may be waiting for its turn at the end, and no later interval covers that wait. */
static void estimate_last_wait(struct dps_intervals *intervals, struct dps_row_state *state)
{
    const struct dps_scaler *scaler = dps_intervals_scaler(intervals, state);
    uint64_t increase = scaler ? dps_scaler_estimate_wait(scaler) : 0;
    if (!increase || !state->lapses || state->is_ignored || !intervals->consumer->take)
        return;
    int64_t from_ns = DPS_MIN(state->lapses->at[DPS_SCALED_COUNT].read_ns, intervals->time_ns);
    struct dps_interval interval = {
        .from_ns = from_ns,
        .to_ns = intervals->time_ns,
        .period_ns = intervals->period_ns,
        .counters = COUNT_BIT,
        .known = COUNT_BIT,
        .changed = COUNT_BIT,
        .unplaced = COUNT_BIT,
        .is_estimate = true,
        .earliest_ns = from_ns,
        .metrics = intervals->table->metrics,
        .increase = &increase,
    };
    intervals->consumer->take(intervals, state, &interval);
}

static void let_leave(struct dps_intervals *intervals, struct dps_row_state *state)
{
    estimate_last_wait(intervals, state);
    if (intervals->consumer->left && !state->is_ignored)
        intervals->consumer->left(intervals, state);
    release_row(state);
    free(memory_of(intervals, state));
}

/* There must be room among the rows. */
static void let_join(struct dps_intervals *intervals, struct dps_row *row)
{
    size_t prefix = prefix_size(intervals);
    char *memory = calloc(1, prefix + intervals->state_size);
    if (!memory) {
        intervals->failed = true;
        return;
    }
    struct dps_row_state *state = (struct dps_row_state *)(memory + prefix);
    start_row(intervals, state, row);
    intervals->states.at[intervals->states.n++] = state;
    if (intervals->consumer->joined)
        state->is_ignored = !intervals->consumer->joined(intervals, state);
}

/* Hands a state to the row of a new run.  Only a scaler's times since the start are kept. */
static void resume_row(struct dps_intervals *intervals, struct dps_row_state *state,
                       struct dps_row *row)
{
    estimate_last_wait(intervals, state);
    struct dps_scaler *scaler = intervals->scales ? memory_of(intervals, state) : NULL;
    struct dps_scaler before = scaler ? *scaler : (struct dps_scaler){ 0 };
    memset(memory_of(intervals, state), 0, prefix_size(intervals));
    if (scaler) {
        scaler->enabled_ns = before.enabled_ns;
        scaler->running_ns = before.running_ns;
    }
    release_row(state);
    start_row(intervals, state, row);
    intervals->states.at[intervals->states.n++] = state;
}

/* Ids mean nothing from one run to the next, so this pairs rows by their labels.  Of two old rows
 * with the same labels, the newer has replaced the other. */
static void resume_rows(struct dps_intervals *intervals, const struct dps_block *block)
{
    DPS_MAP(struct dps_row_state *) old = { 0 };
    while (intervals->states.n) {
        struct dps_row_state *state = intervals->states.at[--intervals->states.n];
        struct dps_row_state **newest = dps_map_add(&old, dps_row_key(state->row), state);
        intervals->failed |= !newest;
        if (!newest || *newest != state)
            let_leave(intervals, state);
    }
    DPS_EACH (row, &block->rows) {
        struct dps_row_state **state = dps_map_find(&old, dps_row_key(*row));
        if (state && *state) {
            resume_row(intervals, *state, *row);
            *state = NULL;
        } else {
            let_join(intervals, *row);
        }
    }
    for (size_t i = old.n; i-- > 0;) {
        if (old.at[i])
            let_leave(intervals, old.at[i]);
    }
    dps_map_free(&old);
}

/* Rows are in order of id and new ones come last, so those that stay are the first of the block. */
static void follow_rows(struct dps_intervals *intervals, const struct dps_block *block)
{
    intervals->failed |= !dps_array_reserve(&intervals->states, block->rows.n);
    if (!intervals->failed && intervals->spans_runs && intervals->run != block->run)
        resume_rows(intervals, block);

    size_t kept = 0;
    DPS_EACH (state, &intervals->states) {
        if (kept < block->rows.n && block->rows.at[kept]->id == (*state)->row->id)
            intervals->states.at[kept++] = *state;
        else
            let_leave(intervals, *state);
    }
    intervals->states.n = kept;
    while (intervals->states.n < block->rows.n && !intervals->failed)
        let_join(intervals, block->rows.at[intervals->states.n]);
    intervals->generation = block->generation;
}

/* Follows a counter that has gone down now, or that fell to zero earlier. */
static void follow_fall(struct dps_lapses *lapses, size_t metric, struct dps_interval *interval)
{
    struct lapse *lapse = &lapses->at[metric];
    uint64_t bit = DPS_BIT(metric), now = interval->raw[metric];
    if (lapses->fallen & bit && now >= lapse->fell_from) {
        interval->returned |= bit;
        interval->increase[metric] = now - lapse->fell_from;
        if (now > lapse->fell_from)
            interval->earliest_ns = DPS_MIN(interval->earliest_ns, lapse->fell_from_ns);
        else
            interval->changed &= ~bit;
    }
    if (now) {
        lapses->fallen &= ~bit;
    } else if (interval->reset & bit) {
        lapses->fallen |= bit;
        lapse->fell_from = now - interval->increase[metric];
        lapse->fell_from_ns = dps_interval_start(interval, metric);
    }
}

/* Keeps track of the metrics that go absent, come back, fall or return in 'interval'. */
static void follow_lapses(struct dps_intervals *intervals, struct dps_row_state *state,
                          struct dps_interval *interval)
{
    struct dps_lapses *lapses = state->lapses;
    if (!lapses &&
        !(lapses = calloc(1, sizeof *lapses + intervals->metrics_end * sizeof *lapses->at))) {
        intervals->failed = true;
        return;
    }
    DPS_EACH_BIT (metric, state->present & ~interval->present)
        lapses->at[metric].read_ns = interval->from_ns;
    interval->stretched = lapses->absent & interval->present;
    DPS_EACH_BIT (metric, interval->stretched) {
        interval->start_ns[metric] = DPS_MIN(lapses->at[metric].read_ns, interval->to_ns);
        interval->earliest_ns = DPS_MIN(interval->earliest_ns, interval->start_ns[metric]);
    }
    DPS_EACH_BIT (metric, interval->reset | (lapses->fallen & interval->present))
        follow_fall(lapses, metric, interval);

    lapses->absent = (lapses->absent | state->present) & ~interval->present;
    interval->fallen = lapses->fallen;
    interval->unplaced = interval->returned;
    state->lapses = lapses->absent | lapses->fallen ? lapses : NULL;
    if (!state->lapses)
        free(lapses);
}

static bool is_late(const struct dps_intervals *intervals, const struct dps_interval *interval)
{
    int64_t period_ns = DPS_MAX(interval->period_ns, intervals->period_ns);
    return period_ns && interval->to_ns - interval->from_ns > LATE_PERIODS * period_ns;
}

/* The counters of a row with a birth have had a reading of zero at that time. */
static void begin_first_interval(const struct dps_intervals *intervals, struct dps_row_state *state,
                                 struct dps_interval *interval)
{
    int64_t from_ns = state->is_born ? state->row->born_ns : interval->to_ns;
    interval->earliest_ns = interval->from_ns = DPS_MIN(from_ns, interval->to_ns);
    interval->is_first = true;
    interval->is_late = is_late(intervals, interval);
    state->is_new = false;
    state->present = state->is_born ? interval->counters : 0;
    if (state->is_born && intervals->table->flags & DPS_TABLE_SPARSE && intervals->n_blocks) {
        interval->n_zero_readings = intervals->n_blocks;
        interval->zero_from_ns = intervals->first_ns;
        interval->zero_to_ns = DPS_MAX(intervals->time_ns, intervals->first_ns);
    }
}

/* Stores a row's readings, and how far each is from the one before.  Returns the mask of the
 * counters that have gone down. */
static inline uint64_t take_readings(const struct dps_intervals *intervals,
                                     struct dps_row_state *state, const struct dps_values *values,
                                     struct dps_interval *interval)
{
    uint64_t *last = (uint64_t *)state - intervals->metrics_end, *increase = interval->increase;
    uint64_t present = values->present & intervals->metrics, unchanged = 0, fell = 0;
    DPS_EACH_BIT (metric, present) {
        uint64_t now = values->raw[metric], before = last[metric];
        increase[metric] = now - before;
        if (now <= before) {
            unchanged |= DPS_BIT(metric);
            fell |= now < before ? DPS_BIT(metric) : 0;
        }
        last[metric] = now;
    }
    interval->raw = values->raw;
    interval->present = interval->known = present;
    interval->changed = present & interval->counters & ~unchanged;
    DPS_EACH_BIT (metric, present & intervals->floats) {
        if (!isfinite(dps_metric_number(&interval->metrics[metric], values->raw[metric])))
            interval->known &= ~DPS_BIT(metric);
    }
    return fell & interval->counters;
}

/* Completes an interval in which anything may have happened.  'fell' is from take_readings(). */
static void qualify(struct dps_intervals *intervals, struct dps_row_state *state, uint64_t fell,
                    struct dps_interval *interval)
{
    if (state->is_new)
        begin_first_interval(intervals, state, interval);
    uint64_t read_before = state->present | (state->lapses ? state->lapses->absent : 0);
    interval->reset = fell;
    interval->known &= ~interval->counters | (read_before & ~fell);
    interval->changed &= interval->known;
    interval->after_absence = interval->present & ~state->present;
    if (state->lapses || fell || state->present & ~interval->present)
        follow_lapses(intervals, state, interval);
    if (interval->from_ns == interval->to_ns) {
        DPS_EACH_BIT (metric, interval->known & interval->counters)
            interval->unplaced |=
                dps_interval_start(interval, metric) == interval->to_ns ? DPS_BIT(metric) : 0;
    }
    state->present = interval->present;
    state->is_steady = !state->lapses;
}

static inline bool is_idle(const struct dps_intervals *intervals, const struct dps_row_state *state,
                           const struct dps_values *values)
{
    if (!state->is_settled || (values->present & intervals->metrics) != state->present)
        return false;
    const uint64_t *last = (const uint64_t *)state - intervals->metrics_end;
    DPS_EACH_BIT (metric, state->present) {
        if (last[metric] != values->raw[metric])
            return false;
    }
    return true;
}

/* Nearly always a row has the same metrics as before and no counter has gone down.  Its interval is
 * then complete in 'usual', which all rows of a block share.  Returns that, or else 'unusual'. */
__attribute__((always_inline)) static inline struct dps_interval *
step_row(struct dps_intervals *intervals, struct dps_row_state *state,
         const struct dps_values *values, struct dps_interval *usual, struct dps_interval *unusual)
{
    uint64_t fell = take_readings(intervals, state, values, usual);
    if (!fell && usual->present == state->present && state->is_steady &&
        usual->from_ns != usual->to_ns)
        return usual;
    *unusual = *usual;
    qualify(intervals, state, fell, unusual);
    return unusual;
}

static void step_scaled_row(struct dps_intervals *intervals, struct dps_row_state *state,
                            const struct dps_values *values, struct dps_interval *usual)
{
    struct dps_scaler *scaler = memory_of(intervals, state);
    bool is_first = !scaler->has_begun, has_waited = scaler->waiting_ns;
    uint64_t words[1 + DPS_MAX_METRICS];
    struct dps_values *scaled =
        memcpy(words, values, dps_table_stride(intervals->table) * sizeof *words);
    dps_scaler_step(scaler, scaled);
    usual->is_estimate = scaler->is_estimate;
    usual->waiting = scaler->has_count && scaler->waiting_ns ? COUNT_BIT : 0;
    struct dps_interval unusual, *interval = step_row(intervals, state, scaled, usual, &unusual);
    if (has_waited)
        interval->after_absence &= ~COUNT_BIT;

    /* A count that has not had the hardware since its birth reads zero, but that was not measured.
     */
    if (is_first && scaler->is_estimate && !scaler->base[DPS_SCALED_RUNNING]) {
        interval->known &= ~COUNT_BIT;
        interval->changed &= ~COUNT_BIT;
        interval->unplaced &= ~COUNT_BIT;
    }
    intervals->consumer->take(intervals, state, interval);
    usual->raw = NULL; /* The next row sets it, and 'words' is gone by then. */
}

static void step_rows(struct dps_intervals *intervals, const struct dps_frame *frame,
                      const struct dps_block *block)
{
    uint64_t increases[DPS_MAX_METRICS];
    int64_t starts[DPS_MAX_METRICS];
    int64_t from_ns = DPS_MIN(intervals->time_ns, frame->time_ns);
    struct dps_interval unusual, usual = { .from_ns = from_ns,
                                           .to_ns = frame->time_ns,
                                           .period_ns = frame->period_ns,
                                           .counters = intervals->counters,
                                           .earliest_ns = from_ns,
                                           .metrics = intervals->table->metrics,
                                           .increase = increases,
                                           .start_ns = starts };
    usual.is_late = block->follows_loss || is_late(intervals, &usual);

    const bool is_scaled = intervals->scales, skips_idle = intervals->skips_idle;
    const size_t stride = dps_table_stride(block->table);
    const uint64_t *words = block->words.at;
    struct dps_row_state *const *state = intervals->states.at, *const *end = state + block->rows.n;
    for (; state < end; state++, words += stride) {
        const struct dps_values *values = (const struct dps_values *)words;
        if ((*state)->is_ignored || is_idle(intervals, *state, values))
            continue;
        if (is_scaled) {
            step_scaled_row(intervals, *state, values, &usual);
            continue;
        }
        const struct dps_interval *interval = step_row(intervals, *state, values, &usual, &unusual);
        (*state)->is_settled =
            (!interval->changed && skips_idle && interval->known == interval->present) ||
            (!interval->present && intervals->skips_absent);
        intervals->consumer->take(intervals, *state, interval);
    }
}

static void list_metrics(struct dps_intervals *intervals)
{
    DPS_EACH_BIT (metric, intervals->metrics) {
        enum dps_kind kind = intervals->table->metrics[metric].kind;
        intervals->counters |= kind == DPS_COUNTER ? DPS_BIT(metric) : 0;
        intervals->floats |= kind == DPS_FLOAT_GAUGE ? DPS_BIT(metric) : 0;
        intervals->metrics_end = metric + 1;
    }
    intervals->scales = intervals->metrics & COUNT_BIT && !intervals->is_raw &&
                        dps_table_is_scaled(intervals->table);
}

bool dps_intervals_add(struct dps_intervals *intervals, const struct dps_frame *frame,
                       const struct dps_block *block)
{
    if (!intervals->metrics_end)
        list_metrics(intervals);
    if (intervals->generation != block->generation || intervals->states.n != block->rows.n)
        follow_rows(intervals, block);
    if (intervals->failed)
        return false;
    if (!intervals->n_blocks || intervals->run != block->run) {
        intervals->n_blocks = 0;
        intervals->first_ns = frame->time_ns;
        intervals->run = block->run;
    }
    if (intervals->consumer->take && block->rows.n)
        step_rows(intervals, frame, block);
    intervals->n_blocks++;
    intervals->time_ns = frame->time_ns;
    intervals->period_ns = frame->period_ns;
    return !intervals->failed;
}

bool dps_intervals_finish(struct dps_intervals *intervals)
{
    DPS_EACH (state, &intervals->states)
        let_leave(intervals, *state);
    dps_array_free(&intervals->states);
    intervals->generation--; /* For those who watch it: the next block's number is higher. */
    return !intervals->failed;
}

void dps_intervals_free(struct dps_intervals *intervals)
{
    static const struct dps_interval_consumer nobody = { 0 };
    intervals->consumer = &nobody;
    dps_intervals_finish(intervals);
}
