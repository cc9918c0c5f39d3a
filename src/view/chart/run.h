/* The runs of one report, and the time axes that they share. */
#pragma once

#include "view/chart/chart_set.h"
#include "view/report/report.h"

/* The caller fills in the first two; dps_runs_arrange() does the rest. */
struct dps_run {
    const struct dps_report *report;
    const struct dps_chart_set *chart_set;

    size_t number; /* From 1; 0 if it is the only one. */
    size_t axis;   /* The index of the first of the runs that share its axis. */
    int64_t axis_start_unix_ns, axis_ns;
    int64_t offset_ns; /* Where on the axis it starts. */

    /* The label of the axis' left edge, which is not zero under --from: the time since the earliest
     * of the recordings on the axis began. */
    int64_t axis_skipped_ns;
};

/* Runs that overlap on the wall clock, also by way of others, get one axis. */
void dps_runs_arrange(struct dps_run *runs, size_t n_runs);

/* Where one of the run's monotonic times is on its axis, in seconds. */
static inline double dps_run_seconds(const struct dps_run *run, int64_t time_ns)
{
    return ((double)(time_ns - run->chart_set->span.start_ns) + (double)run->offset_ns) / 1e9;
}
