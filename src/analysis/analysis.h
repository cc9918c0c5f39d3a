/* All that is worked out from what the metrics mean, in one pass and in bounded memory. */
#pragma once

#include "analysis/consumers.h"
#include "analysis/host.h"
#include "analysis/losses.h"
#include "analysis/queues.h"
#include "analysis/regions.h"
#include "analysis/slow_path.h"

struct dps_analysis {
    struct dps_analysis_context scene;
    struct dps_link_catalog links;
    struct dps_host host;
    struct dps_consumers consumers;
    struct dps_losses losses;
    struct dps_slow_paths slow_paths;
    struct dps_queues queues;
    struct dps_regions regions;

    /* The samples of a program's own counters, by the numbers that 'regions' gives them. */
    struct dps_line *own_lines[DPS_REGION_COUNTERS];
    size_t n_own; /* Also those that regions do not read. */
};

/* NULL if memory ran out. */
struct dps_analysis *dps_analysis_new(void);
void dps_analysis_add(struct dps_analysis *analysis, const struct dps_frame *frame);

/* Adds the findings and ranks them.  'cost' is finished, of the same stream, and outlasts this. */
int dps_analysis_finish(struct dps_analysis *analysis, const struct dps_cost *cost,
                        struct dps_findings *findings, struct dps_error *err);

/* Takes NULL.  Unless it was finished, the frames' tables must still be there. */
void dps_analysis_free(struct dps_analysis *analysis);
