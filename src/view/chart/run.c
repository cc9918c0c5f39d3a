#include "view/chart/run.h"

static int64_t start_of(const struct dps_run *run)
{
    return run->chart_set->span.start_unix_ns;
}

/* The wall clock may have been set meanwhile. */
static int64_t end_of(const struct dps_run *run)
{
    return start_of(run) + (run->chart_set->span.end_ns - run->chart_set->span.start_ns);
}

static void join_axes(struct dps_run *runs, size_t n_runs, size_t one, size_t other)
{
    for (size_t i = 0; i < n_runs; i++) {
        if (runs[i].axis == DPS_MAX(one, other))
            runs[i].axis = DPS_MIN(one, other);
    }
}

void dps_runs_arrange(struct dps_run *runs, size_t n_runs)
{
    for (size_t i = 0; i < n_runs; i++) {
        runs[i].number = n_runs > 1 ? i + 1 : 0;
        runs[i].axis = i;
        for (size_t j = 0; j < i; j++) {
            if (runs[i].axis != runs[j].axis && start_of(&runs[i]) < end_of(&runs[j]) &&
                start_of(&runs[j]) < end_of(&runs[i]))
                join_axes(runs, i + 1, runs[i].axis, runs[j].axis);
        }
    }
    for (struct dps_run *run = runs; run < runs + n_runs; run++) {
        int64_t start_ns = start_of(run);
        int64_t end_ns = end_of(run);
        int64_t zero_ns = start_ns;
        for (size_t j = 0; j < n_runs; j++) {
            if (runs[j].axis == run->axis) {
                start_ns = DPS_MIN(start_ns, start_of(&runs[j]));
                end_ns = DPS_MAX(end_ns, end_of(&runs[j]));
                zero_ns = DPS_MIN(zero_ns, start_of(&runs[j]) - runs[j].report->cost.skipped_ns);
            }
        }
        run->axis_start_unix_ns = start_ns;
        run->axis_ns = DPS_MAX(end_ns - start_ns, DPS_MS);
        run->axis_skipped_ns = start_ns - zero_ns;
        run->offset_ns = start_of(run) - start_ns;
    }
}
