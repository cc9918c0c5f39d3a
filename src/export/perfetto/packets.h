/* Followed packets as slices, with a child for each hop. */
#pragma once

#include "export/perfetto/trace.h"

/* All zeros before the first event. */
struct dps_pf_packets {
    DPS_MAP(struct dps_traced_path) paths; /* By their label "path". */
    struct dps_buf own_netns; /* The name of the namespace whose label is empty, if it is known. */
    size_t n_lanes;
    uint64_t n_crowded; /* The packets that found no lane, and are instants. */
};

/* Looks for the name of the recorder's own namespace. */
void dps_pf_packets_read_names(struct dps_pf_packets *packets, const struct dps_frame *frame);

/* False if the event is not of a followed packet, or if it is malformed. */
bool dps_pf_packets_add(struct dps_pf_packets *packets, struct dps_pf_trace *trace,
                        const struct dps_event *event);

void dps_pf_packets_free(struct dps_pf_packets *packets);
