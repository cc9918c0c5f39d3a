/* The busiest way by which a packet can have come to a datapath flow. */
#pragma once

#include "ovs/flow/analysis/headers.h"
#include "ovs/flow/analysis/recirc.h"

/* What a flow that recirculates does to headers.  It is read once, when it is first needed, since
 * it may lead to thousands of nodes. */
struct dps_way_flow {
    const struct dps_match_term *matched,
        *left; /* The headers before its actions, and after them. */
    size_t n_matched, n_left;
    struct dps_header_changes changes;
};

/* From one node to another. */
struct dps_recirc_path {
    const struct dps_flow *flow;
    uint32_t from, to;
    size_t flow_index; /* In 'flows' of struct dps_recirc_paths. */
};

/* All zeros is empty. */
struct dps_recirc_paths {
    DPS_ARRAY(struct dps_recirc_path) list; /* By where they lead, and then the busiest first. */
    DPS_ARRAY(struct dps_way_flow) flows;
    size_t spare_tries;
    struct dps_arena terms;
    struct dps_dissector dissector; /* Its 'failed' stands for all. */
    struct dps_match headers;       /* Of the packet at hand. */
};

/* False if memory ran out.  Call dps_ways_free() even then. */
bool dps_ways_make(struct dps_recirc_paths *ways, const struct dps_recirc *recirc);
void dps_ways_free(struct dps_recirc_paths *ways);

/* Starts to follow a packet of 'goal' back. */
void dps_ways_start(struct dps_recirc_paths *ways, const struct dps_flow *goal);

/* Goes back from 'node' by a flow that contradicts none of those so far.  NULL if there is none. */
const struct dps_recirc_path *dps_ways_step_back(struct dps_recirc_paths *ways, uint32_t node);
