/* Finds where a datapath recirculates within one pass of a trace: to hash a packet for a select
 * group, or to read the headers under an MPLS label.  The tracer goes straight on at both. */
#pragma once

#include "ovs/flow/trace/trace.h"

struct dps_step_range {
    const struct dps_trace_path *path;
    uint32_t first, end;
};

/* The first lookup whose flow needs a hash, or else new headers.  DPS_NO_ID if there is none. */
uint32_t dps_find_cut(const struct dps_switch *model, struct dps_step_range steps, bool is_hashed);

/* Whether the flows have more than one group action, with those in the groups' buckets. */
bool dps_meets_several_groups(const struct dps_switch *model, struct dps_step_range steps);
