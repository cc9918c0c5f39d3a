#include "series/watch.h"

#include "base/slice.h"
#include "series/scaler.h"

/* One watch on one table.  After its own state, each row has a counter for each of the watch's
 * metrics, and then a scaler if it needs one. */
struct follower {
    struct dps_watcher *watcher;
    struct dps_watch_order order;
    struct dps_row_map row_map;
    uint64_t found, gauges; /* Of the watch's metrics. */
    uint8_t index[DPS_WATCH_METRICS];
    size_t n_metrics;
    bool scales;
};

struct dps_watch_table {
    const struct dps_table *table;
    DPS_ARRAY(struct follower) followers;
};

const char *dps_label_of(const struct dps_table *table, const struct dps_row *row, const char *name)
{
    for (size_t i = 0; i < table->n_labels; i++) {
        if (!strcmp(table->labels[i], name))
            return dps_row_label(row, i);
    }
    return "";
}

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
    return slot < DPS_COUNT(watch->roles) && watch->roles[slot] &&
           metric->role == watch->roles[slot];
}

/* Fills the follower's slots, the first of them with metric 'first' of its table. */
static void find_metrics(struct follower *follower, const struct dps_table *table, size_t first)
{
    for (size_t slot = 0; slot < DPS_WATCH_METRICS; slot++) {
        size_t i = slot ? 0 : first;
        while (i < table->n_metrics && !fits_slot(follower->order.watch, slot, &table->metrics[i]))
            i++;
        if (i == table->n_metrics)
            continue;
        follower->index[slot] = (uint8_t)i;
        follower->found |= DPS_BIT(slot);
        follower->gauges |= table->metrics[i].kind == DPS_COUNTER ? 0 : DPS_BIT(slot);
        follower->n_metrics = slot + 1;
    }
    follower->scales = dps_table_is_scaled(table);
}

static struct dps_watch_table *find_table(struct dps_watcher *watcher,
                                          const struct dps_table *table)
{
    DPS_EACH (known, &watcher->tables) {
        if (known->table == table)
            return known;
    }
    if (!dps_array_push(&watcher->tables, (struct dps_watch_table){ table }))
        return NULL;
    struct dps_watch_table *fresh = &watcher->tables.at[watcher->tables.n - 1];
    DPS_EACH (order, &watcher->orders) {
        for (size_t i = 0; i < table->n_metrics; i++) {
            if (!fits_slot(order->watch, 0, &table->metrics[i]))
                continue;
            struct follower follower = { watcher, *order, { table } };
            find_metrics(&follower, table, i);
            if (!dps_array_push(&fresh->followers, follower))
                return NULL;
        }
    }
    return fresh;
}

static void start_counting(const struct follower *follower, struct dps_watched *watched)
{
    bool is_born = dps_row_born_since(watched->member.row, follower->watcher->start_ns);
    watched->seen = is_born ? UINT8_MAX : 0;
    watched->last_ns = is_born ? watched->member.row->born_ns : 0;
}

static void row_joined(void *context, struct dps_row_state *member)
{
    const struct follower *follower = context;
    const struct dps_watch *watch = follower->order.watch;
    struct dps_watched *watched = (struct dps_watched *)member;
    watched->table = follower->row_map.table;
    watched->metric = follower->index[0];
    start_counting(follower, watched);
    watched->ignored = watch->joined && !watch->joined(follower->order.context, watch, watched);
}

static void row_left(void *context, struct dps_row_state *member)
{
    const struct follower *follower = context;
    if (follower->order.watch->left && !((struct dps_watched *)member)->ignored)
        follower->order.watch->left(follower->order.context, member);
    dps_row_state_free(member);
}

static struct dps_counter *counters_of(const struct follower *follower, struct dps_watched *watched)
{
    return (struct dps_counter *)((char *)watched + follower->order.watch->size);
}

/* Of a row's counters and its scaler. */
static size_t readings_size(const struct follower *follower)
{
    return follower->n_metrics * sizeof(struct dps_counter) +
           (follower->scales ? sizeof(struct dps_scaler) : 0);
}

static void row_resumed(void *context, struct dps_row_state *member)
{
    struct dps_watched *watched = (struct dps_watched *)member;
    memset(counters_of(context, watched), 0, readings_size(context));
    start_counting(context, watched);
}

/* Most rows of a large table are idle, and so are nearly all counters of losses. */
static bool rests(const struct follower *follower, struct dps_watched *watched,
                  const struct dps_values *values)
{
    const struct dps_counter *counters = counters_of(follower, watched);
    DPS_EACH_BIT (slot, follower->found) {
        size_t index = follower->index[slot];
        if (counters[slot].last != values->raw[index] || !dps_values_has(values, index))
            return false;
    }
    return (watched->seen & follower->found) == follower->found;
}

static void step(const struct follower *follower, struct dps_watched *watched,
                 const struct dps_values *values, const struct dps_frame *frame)
{
    struct dps_counter *counters = counters_of(follower, watched);
    struct dps_move move = { watched->last_ns ?: frame->time_ns, frame->time_ns, frame->period_ns };
    dps_values_room room;
    if (follower->scales) {
        struct dps_scaler *scaler = (struct dps_scaler *)&counters[follower->n_metrics];
        values = dps_scaler_step(scaler, watched->table, values, room);
        move.is_estimate = scaler->is_estimate;
    }

    bool rose = false;
    int64_t previous_ns = move.from_ns;
    DPS_EACH_BIT (slot, follower->found) {
        size_t index = follower->index[slot];
        if (!dps_values_has(values, index))
            continue;
        if (follower->gauges & DPS_BIT(slot)) {
            double level = dps_metric_number(&watched->table->metrics[index], values->raw[index]);
            move.by[slot] = __builtin_isfinite(level) ? level : 0;
            move.known |= __builtin_isfinite(level) ? DPS_BIT(slot) : 0;
        } else {
            uint64_t increase;
            enum dps_step how = dps_counter_step(&counters[slot], values->raw[index], &increase);
            if (how == DPS_FELL) {
                watched->before_fall_ns = previous_ns;
            } else if (watched->seen & DPS_BIT(slot)) {
                move.by[slot] = (double)increase;
                move.known |= DPS_BIT(slot);
                rose |= increase > 0;
            }
            if (how == DPS_RETURNED && increase)
                move.from_ns = watched->before_fall_ns;
        }
        watched->seen |= DPS_BIT(slot);
        watched->last_ns = frame->time_ns;
    }
    move.from_ns = DPS_MIN(move.from_ns, move.to_ns);
    if (follower->order.watch->skips_rest ? rose : move.known != 0)
        follower->order.watch->moved(follower->order.context, watched, &move);
}

static bool follow(struct follower *follower, const struct dps_block *block,
                   const struct dps_frame *frame)
{
    const struct dps_watch *watch = follower->order.watch;
    struct dps_row_map_hooks hooks = { watch->size + readings_size(follower), row_joined, row_left,
                                       follower, block->table->annotates ? NULL : row_resumed };
    if (!dps_row_map_follow(&follower->row_map, block, &hooks))
        return false;
    for (size_t i = 0; watch->moved && i < block->rows.n; i++) {
        struct dps_watched *watched = (struct dps_watched *)follower->row_map.members.at[i];
        if (watched->ignored)
            continue;
        if (watch->skips_rest && !follower->scales &&
            rests(follower, watched, dps_block_at(block, i)))
            watched->last_ns = frame->time_ns;
        else
            step(follower, watched, dps_block_at(block, i), frame);
    }
    return true;
}

void dps_watcher_add(struct dps_watcher *watcher, const struct dps_frame *frame)
{
    if (!watcher->start_ns)
        watcher->start_ns = frame->time_ns;

    /* Notes come last in a frame, but say what its figures mean. */
    for (size_t i = frame->n_blocks; i-- > 0 && !watcher->failed;) {
        struct dps_watch_table *table = find_table(watcher, frame->blocks[i]->table);
        watcher->failed |= !table;
        for (size_t j = 0; table && j < table->followers.n; j++) {
            if (!follow(&table->followers.at[j], frame->blocks[i], frame))
                watcher->failed = true;
        }
    }
}

void dps_watcher_visit(const struct dps_watcher *watcher, const struct dps_watch *watch,
                       void (*visit)(void *context, void *state))
{
    DPS_EACH (table, &watcher->tables) {
        DPS_EACH (follower, &table->followers) {
            if (follower->order.watch != watch)
                continue;
            DPS_EACH (state, &follower->row_map.members) {
                if (!((struct dps_watched *)*state)->ignored)
                    visit(follower->order.context, *state);
            }
        }
    }
}

bool dps_watcher_finish(struct dps_watcher *watcher)
{
    DPS_EACH (table, &watcher->tables) {
        DPS_EACH (follower, &table->followers) {
            DPS_EACH (member, &follower->row_map.members)
                row_left(follower, *member);
            dps_array_free(&follower->row_map.members);
        }
        dps_array_free(&table->followers);
    }
    dps_array_free(&watcher->tables);
    dps_array_free(&watcher->orders);
    return !watcher->failed;
}
