/* The tables on who used the CPUs and the memory. */
#include <math.h>

#include "analysis/tables.h"
#include "metric/format.h"

#define MIN_PAIRS 5

static void put_level(struct dps_result_tables *results, const struct dps_host *host, size_t index)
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
    const double *quantiles = host->levels[index].quantiles;
    if (moments->n == 0)
        return;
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

static void describe_host(struct dps_result_tables *results, const struct dps_host *host)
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
        double variation = dps_host_imbalance(host);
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

static const char *title_of(struct dps_result_tables *results, const char *what, size_t n,
                            uint64_t n_all)
{
    return n < n_all ? dps_result_printf(results, "%s: the top %zu of %s", what, n,
                                         dps_human_exact(n_all).text)
                     : what;
}

static void describe_processes(struct dps_result_tables *results,
                               const struct dps_consumers *consumers)
{
    static const struct dps_result_column columns[] = {
        { "name", "process" },
        { "pid", "pid" },
        { "cpu_ns", "CPU time", dps_human_ns },
        { "mean_share", "mean", dps_human_share },
        { "std_share", "std", dps_human_share },
        { "peak_share", "peak", dps_human_share },
        { "mean_rss_bytes", "mean RSS", dps_human_bytes },
        { "peak_rss_bytes", "peak RSS", dps_human_bytes },
        { "duration_ns", NULL, dps_human_ns },
    };
    dps_result_begin(results, "processes",
                     title_of(results, "Processes", consumers->processes.n, consumers->n_processes),
                     columns, DPS_COUNT(columns));
    for (size_t i = 0; i < consumers->processes.n; i++) {
        const struct dps_consumer *process = &consumers->processes.at[i];
        const struct dps_moments *cpu = &process->cpu, *rss = &process->rss;
        dps_result_text(results, process->name);
        dps_result_text(results, process->id);
        DPS_RESULT_NUMBERS(results, process->life.end_ns ? process->rank : NAN,
                           dps_consumer_share(process), dps_moments_deviation(cpu, 1),
                           dps_moments_known(cpu, cpu->max), dps_moments_known(rss, rss->mean),
                           dps_moments_known(rss, rss->max), process->life.ns);
    }
    const char *note = "The deviation and the peak are of whole seconds.";
    if (consumers->unsampled_ns > 0)
        note = dps_result_printf(results, "%s Their children took %s more, unseen between samples.",
                                 note, dps_human_ns(consumers->unsampled_ns).text);
    dps_result_end(results, false, note);
}

static void describe_programs(struct dps_result_tables *results,
                              const struct dps_consumers *consumers)
{
    static const struct dps_result_column columns[] = {
        { "name", "program" },
        { "id", "id" },
        { "type", "type" },
        { "run_ns", "time", dps_human_ns },
        { "mean_share", "of a core", dps_human_share },
        { "runs", "runs", dps_human_total },
        { "ns_per_run", "per run", dps_human_ns },
        { "peak_share", NULL, dps_human_share },
        { "runs_per_second", NULL, dps_human_count },
    };
    dps_result_begin(
        results, "bpf_programs",
        title_of(results, "BPF programs", consumers->programs.n, consumers->n_programs), columns,
        DPS_COUNT(columns));
    for (size_t i = 0; i < consumers->programs.n; i++) {
        const struct dps_consumer *program = &consumers->programs.at[i];
        double runs = program->life.sums[DPS_CONSUMER_RUNS];
        dps_result_text(results, program->name);
        dps_result_text(results, program->id);
        dps_result_text(results, program->type);
        DPS_RESULT_NUMBERS(results, program->rank, dps_consumer_share(program), runs,
                           dps_consumer_run_ns(program),
                           dps_moments_known(&program->cpu, program->cpu.max),
                           dps_ratio(1e9 * runs, program->life.ns));
    }
    const char *note = dps_result_printf(
        results, "Measuring adds up to about %d ns to a run: an empty program shows that much.",
        DPS_BPF_FLOOR_NS);
    if (consumers->n_programs > 1)
        note = dps_result_printf(results, "%s Most time: %s. Most runs: %s. Cheapest run: %s.",
                                 note, consumers->programs.at->name, consumers->most_run.at->name,
                                 consumers->cheapest.at->name);
    dps_result_end(results, false, note);
}

/* Student's test at 5%, with the start of the series for its critical value. */
static bool is_significant(double r, double n)
{
    double freedom = n - 2;
    double t = 1.96 + (2.372 + (2.822 + 2.556 / freedom) / freedom) / freedom;
    return r * r * freedom > t * t * (1 - r * r);
}

/* 'line' is NULL for the packets. */
static void put_correlation(struct dps_result_tables *results, const struct dps_analysis *analysis,
                            const char *key, const char *what, const struct dps_line *line)
{
    const struct dps_cost *cost = analysis->scene.cost;
    int64_t step_ns = DPS_MAX(cost->resolution_ns, analysis->scene.timeline.step_ns);
    step_ns =
        DPS_MAX(step_ns, DPS_MAX(DPS_SECOND, (cost->span.end_ns - cost->span.start_ns) >> 17));
    struct dps_pairs pairs = { 0 };
    for (int64_t to = cost->span.start_ns + step_ns; to <= cost->span.end_ns; to += step_ns) {
        int64_t from = to - step_ns;
        double elapsed = dps_line_between(analysis->host.elapsed, from, to);
        if (elapsed > 0)
            dps_pairs_add(&pairs, dps_line_between(analysis->host.busy, from, to) / elapsed,
                          line ? dps_line_between(line, from, to)
                               : dps_traffic_between(&cost->traffic, dps_line_between, from, to));
    }
    if (pairs.x.n < MIN_PAIRS)
        return;
    dps_result_text(results, what);
    double r = dps_pairs_correlation(&pairs);
    DPS_RESULT_NUMBERS(results, r, pairs.x.n, is_significant(r, pairs.x.n));
    dps_result_text(results, key);
}

static void describe_correlations(struct dps_result_tables *results,
                                  const struct dps_analysis *analysis)
{
    static const struct dps_result_column columns[] = {
        { "what", "with" },
        { "r", "Pearson's r", dps_result_decimal },
        { "windows", "windows", dps_human_total },
        { "significant", "beyond chance", dps_result_flag },
        { "name" },
    };
    const struct dps_cost *cost = analysis->scene.cost;
    const struct dps_line *bpf = cost->items.at[DPS_COST_BPF].line;
    dps_result_begin(results, "correlations", "Correlation of the host's CPU time", columns,
                     DPS_COUNT(columns));
    if (analysis->host.memory)
        put_correlation(results, analysis, "memory", "memory in use", analysis->host.memory);
    if (analysis->host.switches)
        put_correlation(results, analysis, "context_switches", "context switches",
                        analysis->host.switches);
    if (cost->traffic.packets > 0)
        put_correlation(results, analysis, "packets", "packets", NULL);
    if (bpf)
        put_correlation(results, analysis, "bpf", "BPF time", bpf);
    dps_result_end(results, false, NULL);
}

void dps_describe_usage(struct dps_result_tables *results, const struct dps_analysis *analysis)
{
    describe_host(results, &analysis->host);
    describe_cores(results, &analysis->host);
    describe_balance(results, &analysis->host);
    describe_processes(results, &analysis->consumers);
    describe_programs(results, &analysis->consumers);
    describe_correlations(results, analysis);
}
