/* Follows a packet back from a datapath flow through its earlier passes, by the busiest flows that
 * it can have matched. */
#pragma once

#include "ovs/flow/analysis/headers.h"
#include "ovs/flow/analysis/recirc.h"

/* What a flow that recirculates does to headers.  It is read once, when it is first needed, since
 * it may lead to thousands of nodes. */
struct dps_hop_headers {
    struct dps_terms before, after; /* What is known of the headers, around the flow's actions. */
    struct dps_header_changes changes;
};

/* A flow that recirculates from one node to another. */
struct dps_recirc_hop {
    const struct dps_flow *flow;
    uint32_t from, to;
    size_t flow_index; /* In 'flows' of struct dps_recirc_paths. */
};

/* All zeros is empty. */
struct dps_recirc_paths {
    DPS_ARRAY(struct dps_recirc_hop) hops; /* By where they lead, and then the busiest first. */
    DPS_ARRAY(struct dps_hop_headers) flows;
    size_t spare_tries;
    struct dps_arena terms;
    struct dps_dissector dissector; /* Its 'failed' stands for the whole search. */
    struct dps_match headers;       /* What is known of the packet that is being followed. */
};

/* False if memory ran out.  Call dps_recirc_paths_free() even then. */
bool dps_recirc_paths_make(struct dps_recirc_paths *paths, const struct dps_recirc *recirc);
void dps_recirc_paths_free(struct dps_recirc_paths *paths);

/* Starts to follow a packet of 'goal' back. */
void dps_recirc_paths_start(struct dps_recirc_paths *paths, const struct dps_flow *goal);

/* Goes back from 'node' by the busiest flow that fits the headers so far; NULL if none does. */
const struct dps_recirc_hop *dps_recirc_paths_step_back(struct dps_recirc_paths *paths,
                                                        uint32_t node);
