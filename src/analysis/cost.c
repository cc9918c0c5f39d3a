#include "analysis/cost.h"

#include <math.h>

#define EVENT_PREFIX "perf:"

struct cost_row {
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

static bool process_joined(void *context, const struct dps_watch *watch, void *state)
{
    ((struct cost_row *)state)->item = DPS_COST_PROCESS;
    return true;
}

static bool program_joined(void *context, const struct dps_watch *watch, void *state)
{
    ((struct cost_row *)state)->item = DPS_COST_BPF;
    return dps_program_is_theirs(state);
}

static bool event_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_cost *cost = context;
    const char *event = dps_watched_label(state, "event");
    struct dps_buf name = { 0 };
    dps_buf_printf(&name, EVENT_PREFIX "%s%c", event, '\0');
    uint32_t id = !name.failed && dps_array_reserve(&cost->items, cost->items.n + 1)
                      ? dps_intern(&cost->events, (struct dps_slice){ name.data, name.len })
                      : DPS_NO_ID;
    dps_buf_free(&name);
    cost->watcher.failed |= id == DPS_NO_ID;
    if (id == DPS_NO_ID)
        return false;

    ((struct cost_row *)state)->item = DPS_COST_EVENTS + id;
    const char *key = cost->events.keys.at[id].at;
    bool is_time = !strncmp(event, "task-clock", 10) || !strncmp(event, "cpu-clock", 9);
    if (DPS_COST_EVENTS + id == cost->items.n)
        cost->items.at[cost->items.n++] =
            (struct dps_cost_item){ key, key + strlen(EVENT_PREFIX), is_time };
    return true;
}

static void row_moved(void *context, void *state, const struct dps_move *move)
{
    if (move->known & 1)
        add_to(context, ((struct cost_row *)state)->item, move, move->by[0] + move->by[1]);
}

static const struct dps_watch watches[] = {
    { { "cpu.user_ns", "cpu.softirq_ns", "cpu.nice_ns", "cpu.system_ns", "cpu.irq_ns" },
      sizeof(struct cost_row),
      dps_watch_all_cpus,
      core_moved },
    { { "process.cpu_ns", "process.unsampled_cpu_ns" },
      sizeof(struct cost_row),
      process_joined,
      row_moved },
    { { "bpf.run_ns" }, sizeof(struct cost_row), program_joined, row_moved },
    { { "perf.count" }, sizeof(struct cost_row), event_joined, row_moved },
};

static void start(struct dps_cost *cost)
{
    if (cost->items.n || cost->watcher.failed)
        return;
    for (size_t i = 0; i < DPS_COUNT(fixed_items); i++)
        cost->watcher.failed |= !dps_array_push(&cost->items, fixed_items[i]);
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
    if (dps_frame_starts_run(frame, &cost->run) && cost->span.end_ns)
        cost->paused_ns += DPS_MAX(frame->time_ns - cost->span.end_ns, 0);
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

double dps_cost_per_packet(const struct dps_cost *cost, const struct dps_cost_item *item)
{
    return item->line && cost->traffic.packets > 0 ? item->line->total / cost->traffic.packets
                                                   : NAN;
}

void dps_cost_free(struct dps_cost *cost)
{
    dps_watcher_finish(&cost->watcher);
    dps_traffic_free(&cost->traffic);
    dps_timeline_free(&cost->timeline);
    dps_intern_free(&cost->events);
    dps_array_free(&cost->items);
    dps_array_free(&cost->wall_offsets);
}
