#include "series/watch.h"

/* One watch on one table. */
struct dps_follower {
    struct dps_intervals intervals;
    struct dps_watch_order order;
    uint64_t slots;                   /* Those of the watch's metrics that the table has. */
    uint8_t index[DPS_WATCH_METRICS]; /* Where the table has each. */
};

bool dps_program_is_theirs(const struct dps_watched *program)
{
    return !dps_slice_starts(dps_slice_of(dps_watched_label(program, "name")), "dpscope_");
}

bool dps_watch_all_cpus(void *context, const struct dps_watch *watch, void *state)
{
    return !strcmp(dps_watched_label(state, "cpu"), "all");
}

void dps_watcher_order(struct dps_watcher *watcher, const struct dps_watch *watch, void *context)
{
    watcher->failed |=
        !dps_array_push(&watcher->orders, (struct dps_watch_order){ watch, context });
}

static bool fits_slot(const struct dps_watch *watch, size_t slot, const struct dps_metric *metric)
{
    if (watch->metrics[0])
        return watch->metrics[slot] && !strcmp(metric->name, watch->metrics[slot]);
    return slot == 0 && metric->role == watch->role;
}

static bool row_joined(void *owner, void *state)
{
    const struct dps_follower *follower = owner;
    const struct dps_watch *watch = follower->order.watch;
    struct dps_watched *watched = state;
    watched->table = follower->intervals.table;
    watched->metric = follower->index[0];
    return !watch->joined || watch->joined(follower->order.context, watch, state);
}

static void take_interval(void *owner, void *state, const struct dps_interval *interval)
{
    const struct dps_follower *follower = owner;
    const struct dps_watch *watch = follower->order.watch;
    struct dps_watched *watched = state;
    if (!watch->moved || !(watch->skips_rest ? interval->changed : interval->known))
        return;
    struct dps_move move = { .from_ns = interval->earliest_ns,
                             .to_ns = interval->to_ns,
                             .period_ns = interval->period_ns,
                             .is_estimate = interval->is_estimate };
    DPS_EACH_BIT (slot, follower->slots) {
        size_t metric = follower->index[slot];
        if (interval->known & DPS_BIT(metric)) {
            move.known |= DPS_BIT(slot);
            move.by[slot] = dps_interval_value(interval, metric);
        }
    }
    watch->moved(follower->order.context, state, &move);
    watched->state.is_ignored = watched->ignored;
}

static void row_left(void *owner, void *state)
{
    const struct dps_follower *follower = owner;
    if (follower->order.watch->left)
        follower->order.watch->left(follower->order.context, state);
}

/* Starts to follow metric 'first' of 'table', and the watch's other metrics with it. */
static void add_follower(struct dps_watcher *watcher, const struct dps_watch_order *order,
                         const struct dps_table *table, size_t first)
{
    static const struct dps_interval_consumer consumer = { row_joined, take_interval, row_left };
    const struct dps_watch *watch = order->watch;
    struct dps_follower follower = {
        .intervals = { .table = table,
                       .consumer = &consumer,
                       .state_size = watch->size,
                       .start_ns = watcher->start_ns,
                       .skips_idle = watch->skips_rest || !watch->moved,
                       .skips_absent = true,
                       .spans_runs = !table->annotates },
        .order = *order,
    };
    for (size_t slot = 0; slot < DPS_WATCH_METRICS; slot++) {
        size_t i = slot ? 0 : first;
        while (i < table->n_metrics && !fits_slot(watch, slot, &table->metrics[i]))
            i++;
        if (i == table->n_metrics)
            continue;
        follower.index[slot] = (uint8_t)i;
        follower.slots |= DPS_BIT(slot);
        follower.intervals.metrics |= DPS_BIT(i);
    }
    watcher->failed |= !dps_array_push(&watcher->followers, follower);
}

static void meet_table(struct dps_watcher *watcher, const struct dps_table *table)
{
    DPS_EACH (known, &watcher->tables) {
        if (*known == table)
            return;
    }
    watcher->failed |= !dps_array_push(&watcher->tables, table);
    DPS_EACH (order, &watcher->orders) {
        for (size_t i = 0; i < table->n_metrics; i++) {
            if (fits_slot(order->watch, 0, &table->metrics[i]))
                add_follower(watcher, order, table, i);
        }
    }
}

static bool has_too_many_rows(const struct dps_watcher *watcher, const struct dps_block *block)
{
    if (!watcher->max_rows || block->rows.n <= watcher->max_rows)
        return false;
    DPS_EACH (follower, &watcher->followers) {
        if (follower->intervals.table == block->table)
            return true;
    }
    return false;
}

void dps_watcher_add(struct dps_watcher *watcher, const struct dps_frame *frame)
{
    if (!watcher->start_ns)
        watcher->start_ns = frame->time_ns;

    for (size_t i = frame->n_blocks; i-- > 0;) {
        meet_table(watcher, frame->blocks[i]->table);
        if (has_too_many_rows(watcher, frame->blocks[i])) {
            watcher->left_out = frame->blocks[i]->table->source;
            return;
        }
    }

    /* Notes come last in a frame, but say what its figures mean. */
    for (size_t i = frame->n_blocks; i-- > 0 && !watcher->failed;) {
        const struct dps_block *block = frame->blocks[i];
        DPS_EACH (follower, &watcher->followers) {
            if (follower->intervals.table == block->table &&
                !dps_intervals_add(&follower->intervals, frame, block))
                watcher->failed = true;
        }
    }
}

void dps_watcher_visit(const struct dps_watcher *watcher, const struct dps_watch *watch,
                       void (*visit)(void *context, void *state))
{
    DPS_EACH (follower, &watcher->followers) {
        if (follower->order.watch != watch)
            continue;
        DPS_EACH (state, &follower->intervals.states) {
            if (!(*state)->is_ignored)
                visit(follower->order.context, *state);
        }
    }
}

bool dps_watcher_finish(struct dps_watcher *watcher)
{
    DPS_EACH (follower, &watcher->followers)
        dps_intervals_finish(&follower->intervals);
    dps_array_free(&watcher->followers);
    dps_array_free(&watcher->tables);
    dps_array_free(&watcher->orders);
    return !watcher->failed;
}
