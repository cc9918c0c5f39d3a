#include "analysis/cost.h"

#define EVENT_PREFIX "perf:"

struct event_row {
    struct dps_watched watched;
    size_t item;
};

static const struct dps_cost_item fixed_items[DPS_COST_EVENTS] = {
    { "host_cpu_ns", "CPU time of the whole host", true, true },
    { "softirq_ns", "the part of it in softirqs", true, true },
    { "process_cpu_ns", "CPU time of the followed processes", true },
    { "bpf_ns", "time in BPF programs", true },
};

static void add_to(struct dps_cost *cost, size_t item, const struct dps_move *move, double increase)
{
    cost->items.at[item].is_estimate |= move->is_estimate;
    dps_timeline_add(&cost->timeline, &cost->items.at[item].line, move->from_ns, move->to_ns,
                     increase);
}

static void core_moved(void *context, void *state, const struct dps_move *move)
{
    double busy_ns = 0;
    DPS_EACH_BIT (slot, move->known)
        busy_ns += move->by[slot];
    add_to(context, DPS_COST_HOST, move, busy_ns);
    if (move->known & DPS_BIT(1))
        add_to(context, DPS_COST_SOFTIRQ, move, move->by[1]);
}

static void process_moved(void *context, void *state, const struct dps_move *move)
{
    if (move->known & 1)
        add_to(context, DPS_COST_PROCESS, move, move->by[0] + move->by[1]);
}

static bool program_joined(void *context, const struct dps_watch *watch, void *state)
{
    return dps_program_is_theirs(state);
}

static void program_moved(void *context, void *state, const struct dps_move *move)
{
    add_to(context, DPS_COST_BPF, move, move->by[0]);
}

static bool event_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_cost *cost = context;
    const char *event = dps_watched_label(state, "event");
    struct dps_buf name = { 0 };
    dps_buf_printf(&name, EVENT_PREFIX "%s", event);
    struct dps_cost_item *item =
        dps_map_add(&cost->items, dps_name_key(dps_buf_str(&name)), (struct dps_cost_item){ 0 });
    cost->watcher.failed |= !item || name.failed;
    dps_buf_free(&name);
    if (cost->watcher.failed)
        return false;
    item->name = dps_name_of(&cost->items, item);
    item->what = item->name + strlen(EVENT_PREFIX);
    item->is_time = !strncmp(event, "task-clock", 10) || !strncmp(event, "cpu-clock", 9);
    ((struct event_row *)state)->item = (size_t)(item - cost->items.at);
    return true;
}

static void event_moved(void *context, void *state, const struct dps_move *move)
{
    add_to(context, ((struct event_row *)state)->item, move, move->by[0]);
}

static const struct dps_watch watches[] = {
    { { "cpu.user_ns", "cpu.softirq_ns", "cpu.nice_ns", "cpu.system_ns", "cpu.irq_ns" },
      sizeof(struct dps_watched),
      dps_watch_all_cpus,
      core_moved },
    { { "process.cpu_ns", "process.unsampled_cpu_ns" },
      sizeof(struct dps_watched),
      .moved = process_moved },
    { { "bpf.run_ns" }, sizeof(struct dps_watched), program_joined, program_moved },
    { { "perf.count" }, sizeof(struct event_row), event_joined, event_moved },
};

static void start(struct dps_cost *cost)
{
    if (cost->items.n || cost->watcher.failed)
        return;
    for (size_t i = 0; i < DPS_COUNT(fixed_items); i++)
        cost->watcher.failed |=
            !dps_map_add(&cost->items, dps_name_key(fixed_items[i].name), fixed_items[i]);
    for (size_t i = 0; i < DPS_COUNT(watches); i++)
        dps_watcher_order(&cost->watcher, &watches[i], cost);
    dps_traffic_start(&cost->traffic, cost->interface, &cost->watcher, &cost->timeline);
}

static void follow_wall_clock(struct dps_cost *cost, const struct dps_frame *frame)
{
    size_t n = cost->wall_offsets.n;
    struct dps_wall_offset now = { frame->time_ns, frame->clock.wall_ns };
    if (frame->time_ns >= cost->span.end_ns &&
        (!n || cost->wall_offsets.at[n - 1].offset_ns != now.offset_ns))
        cost->watcher.failed |= !dps_array_push(&cost->wall_offsets, now);
}

int64_t dps_cost_unix_ns(const struct dps_cost *cost, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = cost->wall_offsets.n; low + 1 < high;) {
        size_t middle = (low + high) / 2;
        *(cost->wall_offsets.at[middle].since_ns <= time_ns ? &low : &high) = middle;
    }
    return time_ns + (cost->wall_offsets.n ? cost->wall_offsets.at[low].offset_ns : 0);
}

void dps_cost_add(struct dps_cost *cost, const struct dps_frame *frame)
{
    start(cost);
    cost->paused_ns += dps_frame_pause_ns(frame, &cost->span, &cost->run);
    follow_wall_clock(cost, frame);
    dps_span_include(&cost->span, frame);
    if (!(frame->flags & DPS_FRAME_SLOW))
        cost->resolution_ns = DPS_MAX(cost->resolution_ns, frame->period_ns);
    dps_watcher_add(&cost->watcher, frame);
}

int dps_cost_update(struct dps_cost *cost, struct dps_error *err)
{
    start(cost);
    if (cost->watcher.failed || cost->timeline.failed || !dps_traffic_update(&cost->traffic))
        return dps_no_memory(err);
    cost->resolution_ns = DPS_MAX(cost->resolution_ns, DPS_MAX(cost->timeline.step_ns, DPS_MS));
    cost->where = dps_buf_str(&cost->traffic.where);
    return 0;
}

int dps_cost_finish(struct dps_cost *cost, struct dps_error *err)
{
    start(cost);
    dps_watcher_finish(&cost->watcher);
    return dps_cost_update(cost, err) ?: dps_traffic_check_choice(&cost->traffic, err);
}

void dps_cost_free(struct dps_cost *cost)
{
    dps_watcher_finish(&cost->watcher);
    dps_traffic_free(&cost->traffic);
    dps_timeline_free(&cost->timeline);
    dps_map_free(&cost->items);
    dps_array_free(&cost->wall_offsets);
}
