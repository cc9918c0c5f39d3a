/* Two runs side by side, and what has changed beyond their own variation. */
#pragma once

#include "analysis/compare/gate.h"
#include "analysis/compare/routes.h"
#include "analysis/compare/rows.h"
#include "analysis/cost.h"

/* The chance that two runs of one steady process show any change at all. */
#define DPS_COMPARE_RISK 0.01

/* A level such as resident memory can be constant in each run, and still differ a little. */
#define DPS_COMPARE_MIN_PERCENT 1

/* With a wider margin, in percent, to have seen no change means little. */
#define DPS_COMPARE_MAX_MARGIN 25

struct dps_compare_run {
    /* The caller's to set. */
    const char *path;
    const struct dps_origin *origin;

    struct dps_compare_rows rows;
    struct dps_compare_routes routes;
    struct dps_cost cost;                       /* Has the span. */
    DPS_MAP(struct dps_compare_region) regions; /* By id. */
};

/* Start from zeros, and set the first three members.  It must not move after its first frame, and
 * is to be freed before the readers of its frames are closed. */
struct dps_comparison {
    dps_names metrics;     /* Patterns for what to show; gates see all. */
    const char *interface; /* As for dps_traffic_start(). */
    dps_gates gates;

    struct dps_compare_run runs[DPS_N_SIDES];
    struct dps_pairing pairing;

    /* After dps_comparison_finish(): the chosen series that were measured and not idle, the most
     * telling first; and how many have each verdict, but for those that nobody asked for. */
    DPS_ARRAY(const struct dps_series *) shown;
    size_t counts[DPS_N_VERDICTS];
};

void dps_comparison_add(struct dps_comparison *comparison, enum dps_side side,
                        const struct dps_frame *frame);
int dps_comparison_finish(struct dps_comparison *comparison, struct dps_error *err);
void dps_comparison_free(struct dps_comparison *comparison);

static inline bool dps_comparison_has_paths(const struct dps_comparison *comparison)
{
    return comparison->runs[DPS_BEFORE].routes.paths.filters.n &&
           comparison->runs[DPS_AFTER].routes.paths.filters.n;
}

static inline bool dps_comparison_features(const struct dps_comparison *comparison,
                                           const struct dps_series *series)
{
    return series->topic < DPS_TOPIC_BACKGROUND || comparison->metrics.n;
}
