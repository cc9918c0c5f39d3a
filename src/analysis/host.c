#include "analysis/host.h"

#include <math.h>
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

struct core_row {
    struct dps_watched watched;
    dps_cpu_windows windows;
    struct dps_core own, *core; /* 'core' is 'own', or the host's 'running_whole'. */
};

static void add_level(struct dps_host *host, size_t level, double value)
{
    dps_moments_add(&host->levels[level].moments, value);
    host->analyzer->watcher.failed |= !dps_sketch_add(&host->levels[level].sketch, value);
}

static void add_window(struct dps_host *host, struct dps_core *core,
                       struct dps_interval_sums window)
{
    if (window.sums[DPS_CORE_ELAPSED] <= 0)
        return;
    double busy = dps_core_share(&window, DPS_CORE_BUSY);
    dps_moments_add(&core->busy, busy);
    core->n_low += busy < 0.25;
    core->n_high += busy >= 0.75;
    if (busy > DPS_HIGH_SHARE)
        dps_interval_sums_extend(&core->high, &window);
    if (busy > SATURATED)
        dps_interval_sums_extend(&core->saturated, &window);
    core->streak_ns = busy > SATURATED ? core->streak_ns + window.ns : 0;
    core->longest_streak_ns = DPS_MAX(core->longest_streak_ns, core->streak_ns);
    if (busy > DPS_WORKING_SHARE)
        core->last_working_ns = window.end_ns;
    if (dps_core_share(&window, DPS_CORE_STEAL) >= DPS_STEAL_SHARE)
        core->last_stolen_ns = window.end_ns;
    if (core == &host->running_whole)
        add_level(host, DPS_LEVEL_BUSY, busy);
}

static bool core_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_host *host = context;
    struct core_row *row = state;
    const char *name = dps_watched_label(state, "cpu");
    row->core = strcmp(name, "all") ? &row->own : &host->running_whole;
    snprintf(row->core->name, sizeof row->core->name, "%s", name);
    return true;
}

static void add_times(struct dps_host *host, struct core_row *row,
                      const struct dps_interval_sums *times, double busy_ns, double elapsed_ns)
{
    struct dps_timeline *timeline = &host->analyzer->timeline;
    dps_interval_sums_extend(&row->core->all, times);
    if (row->core == &host->running_whole) {
        dps_timeline_add(timeline, &host->busy, times->start_ns, times->end_ns, busy_ns);
        dps_timeline_add(timeline, &host->elapsed, times->start_ns, times->end_ns, elapsed_ns);
    }
}

static void core_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_host *host = context;
    struct core_row *row = state;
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
    add_times(host, row, &more, busy, elapsed);
    add_window(host, row->core, dps_cpu_windows_add(&row->windows, &more, move->period_ns));
}

/* ABD's files have percentages.  Each is a window of equal weight, as in ABD's own statistics. */
static void core_percent_moved(void *context, void *state, const struct dps_move *move)
{
    struct core_row *row = state;
    double share = move->by[0] / 100, elapsed = (double)(move->to_ns - move->from_ns);
    double ns = move->period_ns ? (double)move->period_ns : elapsed;
    struct dps_interval_sums window = { move->from_ns, move->to_ns, ns, { ns, share * ns } };
    add_times(context, row, &window, share * elapsed, elapsed);
    add_window(context, row->core, window);
}

static void core_left(void *context, void *state)
{
    struct dps_host *host = context;
    struct core_row *row = state;
    add_window(host, row->core, dps_cpu_windows_last(row->windows));
    if (row->own.busy.n > 0)
        host->analyzer->watcher.failed |= !dps_array_push(&host->ended_cores, row->own);
}

/* Adds a row that is still there to the judged figures, as if it left now. */
static void visit_core(void *context, void *state)
{
    struct dps_host *host = context;
    const struct core_row *row = state;
    struct dps_core own = row->own;
    add_window(host, row->core == &row->own ? &own : &host->whole,
               dps_cpu_windows_last(row->windows));
    if (own.busy.n > 0)
        host->analyzer->watcher.failed |= !dps_array_push(&host->cores, own);
}

static void memory_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_host *host = context;
    double used = move->by[0], total = move->by[1];
    if (!(move->known & 1))
        return;
    add_level(host, DPS_LEVEL_MEMORY, used);
    dps_growth_add(&host->memory_growth, move->to_ns, used);
    dps_timeline_add(&host->analyzer->timeline, &host->memory, move->from_ns, move->to_ns,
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
    dps_timeline_add(&host->analyzer->timeline, &host->switches, move->from_ns, move->to_ns,
                     move->by[0]);
}

static const struct dps_watch watches[] = {
    { { "cpu.user_ns", "cpu.nice_ns", "cpu.system_ns", "cpu.irq_ns", "cpu.softirq_ns",
        "cpu.steal_ns", "cpu.idle_ns", "cpu.iowait_ns" },
      sizeof(struct core_row),
      core_joined,
      core_moved,
      core_left },
    { { DPS_METRIC_CPU_PERCENT },
      sizeof(struct core_row),
      core_joined,
      core_percent_moved,
      core_left },
    { { "memory.used_bytes", "memory.total_bytes" },
      sizeof(struct dps_watched),
      .moved = memory_moved },
    { { "cpu.load1", "cpu.load5", "cpu.load15" }, sizeof(struct dps_watched), .moved = load_moved },
    { { "cpu.context_switches" }, sizeof(struct dps_watched), .moved = switches_moved },
};

static int compare_cores(const void *a, const void *b)
{
    const struct dps_core *left = a, *right = b;
    int order = DPS_COMPARE(dps_core_share(&right->all, DPS_CORE_BUSY),
                            dps_core_share(&left->all, DPS_CORE_BUSY));
    return order ?: strverscmp(left->name, right->name);
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    struct dps_host *host = state;
    host->whole = host->running_whole;
    host->cores.n = 0;
    DPS_EACH (core, &host->ended_cores)
        analyzer->watcher.failed |= !dps_array_push(&host->cores, *core);
    dps_analysis_visit(analyzer, &dps_host_analysis, visit_core);
    dps_array_sort(&host->cores, compare_cores);
    host->balance = (struct dps_moments){ 0 };
    DPS_EACH (core, &host->cores)
        dps_moments_add(&host->balance, dps_core_share(&core->all, DPS_CORE_BUSY));
}

static void put_level(struct dps_result_tables *results, struct dps_host *host, size_t index)
{
    static const struct {
        const char *key, *what;
        struct dps_human (*format)(double);
    } levels[DPS_N_LEVELS] = {
        { "cpu_busy", "CPU busy", dps_human_share },
        { "memory_share", "RAM used", dps_human_share },
        { "memory_bytes", "memory", dps_human_bytes },
        { "load1", "load 1m", dps_result_decimal },
        { "load5", "load 5m", dps_result_decimal },
        { "load15", "load 15m", dps_result_decimal },
    };
    const struct dps_moments *moments = &host->levels[index].moments;
    if (moments->n == 0)
        return;
    double quantiles[3];
    dps_sketch_finish(&host->levels[index].sketch, (const double[]){ 0.50, 0.95, 0.99 }, quantiles,
                      3);
    double mean =
        index == DPS_LEVEL_BUSY ? dps_core_share(&host->whole.all, DPS_CORE_BUSY) : moments->mean;
    const double figures[] = { mean,         dps_moments_deviation(moments, 1),
                               moments->min, quantiles[0],
                               quantiles[1], quantiles[2],
                               moments->max };
    dps_result_text(results, levels[index].what);
    for (size_t i = 0; i < DPS_COUNT(figures); i++)
        dps_result_figure(results, levels[index].format, figures[i]);
    dps_result_text(results, levels[index].key);
    dps_result_number(results, moments->n);
}

static void describe_levels(struct dps_result_tables *results, struct dps_host *host)
{
    static const struct dps_result_column columns[] = {
        { "what", "level" },
        { "mean", "mean", dps_human_count },
        { "std", "std", dps_human_count },
        { "min", "min", dps_human_count },
        { "p50", "p50", dps_human_count },
        { "p95", "p95", dps_human_count },
        { "p99", "p99", dps_human_count },
        { "peak", "peak", dps_human_count },
        { "name" },
        { "samples", NULL, dps_human_total },
    };
    dps_result_begin(results, "host", "Host", columns, DPS_COUNT(columns));
    for (size_t i = 0; i < DPS_N_LEVELS; i++)
        put_level(results, host, i);
    dps_result_end(results, false, NULL);
}

static void describe_balance(struct dps_result_tables *results, const struct dps_host *host)
{
    static const struct dps_result_column columns[] = {
        { "cores", "cores", dps_human_total },
        { "variation", "variation", dps_result_decimal },
        { "uneven", "uneven", dps_result_flag },
        { "high_ns", "host over 80%", dps_human_ns },
        { "high_share", "of the time", dps_human_share },
    };
    dps_result_begin(results, "balance", "Balance of the cores", columns, DPS_COUNT(columns));
    if (host->cores.n) {
        double variation = dps_moments_variation(&host->balance);
        DPS_RESULT_NUMBERS(results, (double)host->cores.n, variation, variation >= DPS_UNEVEN,
                           host->whole.high.ns, dps_ratio(host->whole.high.ns, host->whole.all.ns));
    }
    dps_result_end(results, false, NULL);
}

static void describe_cores(struct dps_result_tables *results, const struct dps_host *host)
{
    static const struct dps_result_column columns[] = {
        { "cpu", "cpu" },
        { "mean_share", "busy", dps_human_share },
        { "std_share", "std", dps_human_share },
        { "peak_share", "peak", dps_human_share },
        { "softirq_share", "softirq", dps_human_share },
        { "low_share", "<25%", dps_human_share },
        { "medium_share", "25-75%", dps_human_share },
        { "high_share", ">=75%", dps_human_share },
    };
    dps_result_begin(results, "cores", "Cores", columns, DPS_COUNT(columns));
    DPS_EACH (core, &host->cores) {
        double n = core->busy.n;
        dps_result_text(results, core->name);
        DPS_RESULT_NUMBERS(results, dps_core_share(&core->all, DPS_CORE_BUSY),
                           dps_moments_deviation(&core->busy, 1), core->busy.max,
                           host->has_modes ? dps_core_share(&core->all, DPS_CORE_SOFTIRQ) : NAN,
                           core->n_low / n, (n - core->n_low - core->n_high) / n, core->n_high / n);
    }
    dps_result_end(results, false,
                   dps_result_printf(results,
                                     "The last three are the shares of its %s that were so busy.",
                                     host->has_modes ? "seconds" : "samples"));
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    describe_levels(results, state);
    describe_cores(results, state);
    describe_balance(results, state);
}

static void free_state(void *state)
{
    struct dps_host *host = state;
    dps_array_free(&host->ended_cores);
    dps_array_free(&host->cores);
    for (size_t i = 0; i < DPS_N_LEVELS; i++)
        dps_sketch_free(&host->levels[i].sketch);
}

const struct dps_analysis_class dps_host_analysis = { .state_size = sizeof(struct dps_host),
                                                      DPS_WATCHES(watches),
                                                      .judge = judge,
                                                      .describe = describe,
                                                      .free = free_state };
