#include "analysis/host.h"

#include <stdio.h>

#include "metric/percent.h"

#define SATURATED 0.95

enum {
    USER,
    NICE,
    SYSTEM,
    IRQ,
    SOFTIRQ,
    STEAL,
    IDLE,
    IOWAIT,
};

struct live_core {
    struct dps_watched watched;
    struct dps_windows windows;
    struct dps_core own, *core;
};

static void add_level(struct dps_host *host, size_t level, double value)
{
    host->scene->watcher.failed |= !dps_spread_add(&host->levels[level], value);
}

static void add_window(struct dps_host *host, struct dps_core *core,
                       const struct dps_interval_sums *window)
{
    if (window->sums[DPS_CORE_ELAPSED] <= 0)
        return;
    double busy = dps_core_share(window, DPS_CORE_BUSY);
    dps_moments_add(&core->busy, busy);
    core->n_low += busy < 0.25;
    core->n_high += busy >= 0.75;
    if (busy > DPS_HIGH_SHARE)
        dps_interval_sums_extend(&core->high, window);
    if (busy > SATURATED)
        dps_interval_sums_extend(&core->saturated, window);
    core->run_ns = busy > SATURATED ? core->run_ns + window->ns : 0;
    core->longest_ns = DPS_MAX(core->longest_ns, core->run_ns);
    if (core == &host->whole)
        add_level(host, DPS_LEVEL_BUSY, busy);
}

static bool core_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_host *host = context;
    struct live_core *live = state;
    const char *name = dps_watched_label(state, "cpu");
    live->core = strcmp(name, "all") ? &live->own : &host->whole;
    snprintf(live->core->name, sizeof live->core->name, "%s", name);
    return true;
}

static void core_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_host *host = context;
    struct live_core *live = state;
    const double *by = move->by;
    if (!(move->known & DPS_BIT(USER)) || !(move->known & DPS_BIT(IDLE)))
        return;
    host->has_modes = true;
    double busy = by[USER] + by[NICE] + by[SYSTEM] + by[IRQ] + by[SOFTIRQ] + by[STEAL];
    double elapsed = busy + by[IDLE] + by[IOWAIT];
    struct dps_interval_sums more = { move->from_ns,
                                      move->to_ns,
                                      (double)(move->to_ns - move->from_ns),
                                      { elapsed, busy, by[SOFTIRQ], by[STEAL], by[IOWAIT] } };
    dps_interval_sums_extend(&live->core->all, &more);
    struct dps_interval_sums window;
    if (dps_windows_add(&live->windows, move, more.sums, &window))
        add_window(host, live->core, &window);
    if (live->core == &host->whole) {
        dps_timeline_add(&host->scene->timeline, &host->busy, move->from_ns, move->to_ns, busy);
        dps_timeline_add(&host->scene->timeline, &host->elapsed, move->from_ns, move->to_ns,
                         elapsed);
    }
}

/* ABD's files have percentages.  Each is a window of equal weight, as in ABD's own statistics. */
static void core_percent_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_host *host = context;
    struct live_core *live = state;
    double share = move->by[0] / 100, elapsed = (double)(move->to_ns - move->from_ns);
    double ns = move->period_ns ? (double)move->period_ns : elapsed;
    struct dps_interval_sums window = { move->from_ns, move->to_ns, ns, { ns, share * ns } };
    dps_interval_sums_extend(&live->core->all, &window);
    add_window(host, live->core, &window);
    if (live->core == &host->whole) {
        dps_timeline_add(&host->scene->timeline, &host->busy, move->from_ns, move->to_ns,
                         share * elapsed);
        dps_timeline_add(&host->scene->timeline, &host->elapsed, move->from_ns, move->to_ns,
                         elapsed);
    }
}

static void core_left(void *context, void *state)
{
    struct dps_host *host = context;
    struct live_core *live = state;
    struct dps_interval_sums window;
    if (dps_windows_finish(&live->windows, &window))
        add_window(host, live->core, &window);
    if (live->own.busy.n > 0)
        host->scene->watcher.failed |= !dps_array_push(&host->cores, live->own);
}

static void memory_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_host *host = context;
    double used = move->by[0], total = move->by[1];
    if (!(move->known & 1))
        return;
    add_level(host, DPS_LEVEL_MEMORY, used);
    dps_growth_add(&host->growth, move->to_ns, used);
    dps_timeline_add(&host->scene->timeline, &host->memory, move->from_ns, move->to_ns,
                     used * (double)(move->to_ns - move->from_ns));
    if (total <= 0)
        return;
    host->memory_total = total;
    add_level(host, DPS_LEVEL_MEMORY_SHARE, used / total);
    if (used / total > DPS_HIGH_SHARE)
        dps_interval_sums_extend(&host->memory_high,
                                 &(struct dps_interval_sums){ move->from_ns, move->to_ns });
}

static void load_moved(void *context, void *state, const struct dps_move *move)
{
    DPS_EACH_BIT (slot, move->known)
        add_level(context, DPS_LEVEL_LOAD1 + slot, move->by[slot]);
}

static void switches_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_host *host = context;
    dps_timeline_add(&host->scene->timeline, &host->switches, move->from_ns, move->to_ns,
                     move->by[0]);
}

static void softnet_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_host *host = context;
    host->has_softnet = true;
    host->softnet_packets += move->by[0];
}

static const struct dps_watch watches[] = {
    { { "cpu.user_ns", "cpu.nice_ns", "cpu.system_ns", "cpu.irq_ns", "cpu.softirq_ns",
        "cpu.steal_ns", "cpu.idle_ns", "cpu.iowait_ns" },
      sizeof(struct live_core),
      core_joined,
      core_moved,
      core_left },
    { { DPS_METRIC_CPU_PERCENT },
      sizeof(struct live_core),
      core_joined,
      core_percent_moved,
      core_left },
    { { "memory.used_bytes", "memory.total_bytes" },
      sizeof(struct dps_watched),
      .moved = memory_moved },
    { { "cpu.load1", "cpu.load5", "cpu.load15" }, sizeof(struct dps_watched), .moved = load_moved },
    { { "cpu.context_switches" }, sizeof(struct dps_watched), .moved = switches_moved },
    { { "cpu.softnet_packets" }, sizeof(struct dps_watched), dps_watch_all_cpus, softnet_moved },
};

void dps_host_start(struct dps_host *host, struct dps_analysis_context *scene)
{
    host->scene = scene;
    for (size_t i = 0; i < DPS_COUNT(watches); i++)
        dps_watcher_order(&scene->watcher, &watches[i], host);
}

static int compare_cores(const void *a, const void *b)
{
    const struct dps_core *left = a, *right = b;
    int order = DPS_COMPARE(dps_core_share(&right->all, DPS_CORE_BUSY),
                            dps_core_share(&left->all, DPS_CORE_BUSY));
    return order ?: strverscmp(left->name, right->name);
}

void dps_host_judge(struct dps_host *host, double explained)
{
    dps_array_sort(&host->cores, compare_cores);
    DPS_EACH (core, &host->cores)
        dps_moments_add(&host->balance, dps_core_share(&core->all, DPS_CORE_BUSY));
    for (size_t i = 0; i < DPS_N_LEVELS; i++)
        dps_spread_finish(&host->levels[i]);
    dps_host_find(host, explained);
}

void dps_host_free(struct dps_host *host)
{
    dps_array_free(&host->cores);
    for (size_t i = 0; i < DPS_N_LEVELS; i++)
        dps_sketch_free(&host->levels[i].sketch);
}
