#include "analysis/follow/tables.h"

#include "analysis/follow/words.h"

#define MAX_PATHS 20
#define MAX_PATHS_WITH_HOPS 5

static void put_path(struct dps_result_tables *results, const struct dps_path *path,
                     struct dps_buf *words)
{
    dps_result_number(results, (double)path->packets);
    dps_path_put_flows(words, path);
    dps_result_text(results, dps_scratch_take(words));

    dps_path_put_stops(words, path);
    dps_buf_puts(words, path->hops.n ? " -> " : "");
    dps_path_put_end(words, path, true);
    for (dps_path_remark *const *remark = dps_path_remarks; *remark; remark++) {
        size_t start = words->len;
        dps_buf_puts(words, "; ");
        words->len = (*remark)(words, path) ? words->len : start;
    }
    dps_result_text(results, dps_scratch_take(words));
}

static void describe_routes(struct dps_result_tables *results, const struct dps_paths *paths,
                            struct dps_buf *words)
{
    static const struct dps_result_column columns[] = {
        { "path", "path", dps_result_whole },
        { "packets", "packets", dps_human_total },
        { "flows", "flows" },
        { "route", "route", .overflow = DPS_OVERFLOW_WRAP },
    };
    size_t n = DPS_MIN(paths->list.n, (size_t)MAX_PATHS);
    dps_result_begin(results, DPS_PATHS_TABLE,
                     dps_title_of_top(results, "Paths of followed packets", n, paths->list.n),
                     columns, DPS_COUNT(columns));
    for (size_t i = 0; i < n; i++) {
        dps_result_number(results, (double)i + 1);
        put_path(results, &paths->list.at[i], words);
    }
    dps_paths_put_coverage(words, paths);
    dps_result_end(results, true, dps_scratch_take(words));
}

static void describe_hops(struct dps_result_tables *results, const struct dps_paths *paths,
                          struct dps_buf *words)
{
    static const struct dps_result_column columns[] = {
        { NULL, "path and hop" },
        { "path", NULL, dps_result_whole },
        { "hop", NULL },
        { "count", "timed", dps_human_total },
        { "mean_ns", "mean", dps_human_ns },
        { "p50_ns", "p50", dps_human_ns },
        { "p99_ns", "p99", dps_human_ns },
    };
    size_t n = DPS_MIN(paths->list.n, (size_t)MAX_PATHS_WITH_HOPS);
    dps_result_begin(results, DPS_PATH_HOPS_TABLE,
                     dps_title_of_top(results, "Latency along the paths", n, paths->list.n),
                     columns, DPS_COUNT(columns));
    for (size_t i = 0; i < n; i++) {
        const struct dps_path *path = &paths->list.at[i];
        for (size_t hop = 0; hop <= path->hops.n; hop++) {
            const struct dps_path_latency *latency = &dps_path_leg(path, hop)->latency;
            if (!latency->histogram.count)
                continue;
            if (hop < path->hops.n)
                dps_path_put_hop(words, &path->hops.at[hop]);
            else
                dps_buf_puts(words, "until read");
            const char *name = dps_scratch_take(words);
            dps_result_text(results, dps_result_printf(results, "%zu: %s", i + 1, name));
            dps_result_number(results, (double)i + 1);
            dps_result_text(results, name);
            DPS_RESULT_NUMBERS(results, (double)latency->histogram.count, latency->mean_ns,
                               latency->p50_ns, latency->p99_ns);
        }
    }
    dps_result_end(
        results, false,
        "Paths count from the one with the most packets. Each time is that since the hop before.");
}

void dps_describe_paths(struct dps_result_tables *results, const struct dps_paths *paths)
{
    struct dps_buf words = { 0 };
    describe_routes(results, paths, &words);
    describe_hops(results, paths, &words);
    results->failed |= words.failed;
    dps_buf_free(&words);
}
