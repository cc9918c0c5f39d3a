/* A program's regions as slices, and its marks as instants. */
#pragma once

#include "export/perfetto/trace.h"

/* All zeros before the first event. */
struct dps_pf_regions {
    DPS_MAP(struct dps_pf_lanes) idle;   /* By pid and tid: the tracks that have no open region. */
    DPS_MAP(struct dps_pf_region) known; /* By id. */
    size_t n_open;
};

/* False if the event is not of a region or a mark, or if it is malformed. */
bool dps_pf_regions_add(struct dps_pf_regions *regions, struct dps_pf_trace *trace,
                        const struct dps_event *event);

/* Ends the slices that are open. */
void dps_pf_regions_finish(struct dps_pf_regions *regions, struct dps_pf_trace *trace);

void dps_pf_regions_free(struct dps_pf_regions *regions);
