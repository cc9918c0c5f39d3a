/* Followed packets as slices, with a child for each hop. */
#pragma once

#include "export/perfetto/trace.h"

/* All zeros before the first event. */
struct dps_pf_packets {
    DPS_MAP(struct dps_traced_path) paths; /* By their label "path". */
    size_t n_lanes;
    uint64_t n_crowded; /* The packets that found no lane, and are instants. */
};

/* False if the event is not of a followed packet, or if it is malformed. */
bool dps_pf_packets_add(struct dps_pf_packets *packets, struct dps_pf_trace *trace,
                        const struct dps_event *event);

void dps_pf_packets_free(struct dps_pf_packets *packets);
