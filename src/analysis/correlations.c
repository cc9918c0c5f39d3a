/* The table of what rises and falls with the host's CPU time. */
#include <math.h>

#include "analysis/host.h"

#define MIN_PAIRS 5

/* The moments of two series, and the sum of the products of their distances from their means. */
struct value_pairs {
    struct dps_moments x, y;
    double products;
};

static void add_pair(struct value_pairs *pairs, double x, double y)
{
    double distance = x - pairs->x.mean;
    dps_moments_add(&pairs->x, x);
    dps_moments_add(&pairs->y, y);
    pairs->products += distance * (y - pairs->y.mean);
}

/* A spread of under a billionth of the values comes from rounding. */
static bool varies(const struct dps_moments *moments)
{
    return moments->max - moments->min > 1e-9 * fabs(moments->max);
}

/* Pearson's r; NaN if either series is constant. */
static double correlation(const struct value_pairs *pairs)
{
    if (!varies(&pairs->x) || !varies(&pairs->y))
        return NAN;
    return dps_ratio(pairs->products, sqrt(pairs->x.squares * pairs->y.squares));
}

/* Student's t-test at 5%.  The critical value comes from the first terms of its power series. */
static bool is_significant(double r, double n)
{
    double freedom = n - 2;
    double t = 1.96 + (2.372 + (2.822 + 2.556 / freedom) / freedom) / freedom;
    return r * r * freedom > t * t * (1 - r * r);
}

/* Correlates the CPU time with 'line', or with the traffic if that is NULL. */
static void put_correlation(struct dps_result_tables *results, const struct dps_analyzer *analyzer,
                            const char *key, const char *what, const struct dps_line *line)
{
    const struct dps_host *host = dps_analysis_state(analyzer, &dps_host_analysis);
    const struct dps_cost *cost = analyzer->cost;
    int64_t step_ns = DPS_MAX(cost->resolution_ns, analyzer->timeline.step_ns);
    step_ns =
        DPS_MAX(step_ns, DPS_MAX(DPS_SECOND, (cost->span.end_ns - cost->span.start_ns) >> 17));
    struct value_pairs pairs = { 0 };
    for (int64_t to = cost->span.start_ns + step_ns; to <= cost->span.end_ns; to += step_ns) {
        int64_t from = to - step_ns;
        double elapsed = dps_line_between(host->elapsed, from, to);
        if (elapsed > 0)
            add_pair(&pairs, dps_line_between(host->busy, from, to) / elapsed,
                     line ? dps_line_between(line, from, to)
                          : dps_traffic_between(&cost->traffic, dps_line_between, from, to));
    }
    if (pairs.x.n < MIN_PAIRS)
        return;
    dps_result_text(results, what);
    double r = correlation(&pairs);
    DPS_RESULT_NUMBERS(results, r, pairs.x.n, is_significant(r, pairs.x.n));
    dps_result_text(results, key);
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    static const struct dps_result_column columns[] = {
        { "what", "with" },
        { "r", "Pearson's r", dps_result_decimal },
        { "windows", "windows", dps_human_total },
        { "significant", "beyond chance", dps_result_flag },
        { "name" },
    };
    const struct dps_host *host = dps_analysis_state(analyzer, &dps_host_analysis);
    const struct dps_cost *cost = analyzer->cost;
    const struct dps_line *bpf = cost->items.at[DPS_COST_BPF].line;
    dps_result_begin(results, "correlations", "Correlation of the host's CPU time", columns,
                     DPS_COUNT(columns));
    if (host->memory)
        put_correlation(results, analyzer, "memory", "memory in use", host->memory);
    if (host->switches)
        put_correlation(results, analyzer, "context_switches", "context switches", host->switches);
    if (cost->traffic.packets > 0)
        put_correlation(results, analyzer, "packets", "packets", NULL);
    if (bpf)
        put_correlation(results, analyzer, "bpf", "BPF time", bpf);
    dps_result_end(results, false, NULL);
}

const struct dps_analysis_class dps_correlations_analysis = { .describe = describe };
