/* What the analyses of one stream have in common. */
#pragma once

#include "analysis/accumulators.h"
#include "analysis/cost.h"
#include "render/finding.h"
#include "render/units.h"

#define DPS_NAME_BYTES 160

struct dps_analysis_context {
    struct dps_watcher watcher;
    struct dps_timeline timeline;

    /* For the judging, at the end. */
    const struct dps_cost *cost;
    struct dps_findings *findings;
};

static inline double dps_analysis_context_ns(const struct dps_analysis_context *scene)
{
    return (double)(scene->cost->span.end_ns - scene->cost->span.start_ns - scene->cost->paused_ns);
}

/* The share of the run that 'ns' is. */
static inline double dps_analysis_context_share(const struct dps_analysis_context *scene, double ns)
{
    return ns < dps_analysis_context_ns(scene) ? ns / dps_analysis_context_ns(scene) : 1;
}

/* Whether a state has lasted long enough to have shaped the run. */
static inline bool dps_analysis_context_lasted(const struct dps_analysis_context *scene, double ns)
{
    return ns >= 0.5e9 && (ns >= 2.9e9 || dps_analysis_context_share(scene, ns) >= 0.1);
}

static inline void dps_analysis_context_find(struct dps_analysis_context *scene,
                                             const struct dps_interval_sums *when,
                                             struct dps_finding finding)
{
    finding.start_ns = when->start_ns;
    finding.end_ns = when->end_ns;
    dps_findings_add(scene->findings, finding);
}
