/* What a recording gives to draw: its charts, and the marks and regions on their time axis. */
#pragma once

#include "base/map.h"
#include "view/chart/track.h"

#define DPS_MAX_MARKS 1000

struct dps_mark {
    char *name;
    int64_t start_ns, end_ns;
    bool is_region;
    bool is_open; /* A region whose end was not recorded.  It is drawn to the last sample. */
};

/* All zeros, but for 'metrics', is a fresh one.  Times are monotonic. */
struct dps_chart_set {
    const dps_names *metrics; /* Shell patterns. */
    struct dps_span span;

    /* After dps_chart_set_finish(): those that have something to show, table by table. */
    DPS_ARRAY(struct dps_chart) charts;
    DPS_ARRAY(struct dps_mark) marks;
    uint64_t n_marks; /* With those beyond the limit. */

    DPS_ARRAY(struct dps_tracker) trackers;
    DPS_MAP(size_t) regions; /* For each id, its place among the marks. */
    bool out_of_memory;
};

void dps_chart_set_add(struct dps_chart_set *chart_set, const struct dps_frame *frame);
int dps_chart_set_finish(struct dps_chart_set *chart_set, struct dps_error *err);
void dps_chart_set_free(struct dps_chart_set *chart_set);
