/* The busiest way by which a packet can have come to a datapath flow. */
#pragma once

#include "flow/analysis/headers.h"
#include "flow/analysis/recirc.h"

/* What a flow that recirculates does to headers.  It is read once, when it is first needed, since
 * it may lead to thousands of nodes. */
struct dps_way_flow {
    const struct dps_term *matched, *left; /* The headers before its actions, and after them. */
    size_t n_matched, n_left;
    struct dps_header_changes changes;
};

/* From one node to another. */
struct dps_way {
    const struct dps_flow *flow;
    uint32_t from, to;
    size_t flow_index; /* In 'flows' of struct dps_ways. */
};

/* All zeros is empty. */
struct dps_ways {
    DPS_ARRAY(struct dps_way) list; /* By where they lead, and then the busiest first. */
    DPS_ARRAY(struct dps_way_flow) flows;
    size_t spare_tries;
    struct dps_arena terms;
    struct dps_dissector dissector; /* Its 'failed' stands for all. */
    struct dps_match headers;       /* Of the packet at hand. */
};

/* False if memory ran out.  Call dps_ways_free() even then. */
bool dps_ways_make(struct dps_ways *ways, const struct dps_recirc *recirc);
void dps_ways_free(struct dps_ways *ways);

/* Starts to follow a packet of 'goal' back. */
void dps_ways_start(struct dps_ways *ways, const struct dps_flow *goal);

/* Goes back from 'node' by a flow that contradicts none of those so far.  NULL if there is none. */
const struct dps_way *dps_ways_step_back(struct dps_ways *ways, uint32_t node);
