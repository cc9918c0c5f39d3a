/* The paths of packets through the datapath.  A node is the flows with one recirculation id and
 * input port; a block is those of a node with the same actions, and leads to the nodes that it
 * recirculates to.  Nodes may be shared, missing, out of reach or in a cycle. */
#pragma once

#include "base/map.h"
#include "ovs/flow/analysis/groups.h"

struct dps_recirc_block {
    const struct dps_flow **flows; /* The busiest first. */
    size_t n_flows;
    unsigned __int128 packets;
    uint32_t node;
    uint32_t first_edge, n_edges; /* In 'edges', the busiest node first. */
    bool leads_to_wanted;         /* So all its flows are kept, and not only the wanted ones. */
};

struct dps_recirc_node {
    uint64_t recirc_id;
    struct dps_slice port; /* Empty if the flows match any. */
    unsigned __int128 packets;
    uint32_t first_block, n_blocks; /* In 'blocks', the busiest first.  None in a missing node. */
    bool missing;                   /* A block leads to it, but the dump has no flow of it. */
    bool entered;                   /* Another node leads to it. */
};

/* All zeros is empty. */
struct dps_recirc {
    DPS_MAP(struct dps_recirc_node) nodes; /* By recirculation id and port. */
    DPS_ARRAY(struct dps_recirc_block) blocks;
    DPS_ARRAY(uint32_t) edges; /* Indexes of nodes. */

    /* The nodes that have blocks: first those with recirc_id(0), by port; then those that nothing
     * leads to; then the rest. */
    DPS_ARRAY(uint32_t) order;

    struct dps_groups groups;
};

/* Takes 'flows', or all flows of the dump if that is NULL.  Unless 'wanted' is NULL, it keeps only
 * the flows in that list, which is sorted by address, and those that lead to them.  Call
 * dps_recirc_free() even after a failure. */
int dps_recirc_make(struct dps_recirc *recirc, const struct dps_dump *dump,
                    const dps_flow_list *flows, const dps_flow_list *wanted, struct dps_error *err);
void dps_recirc_free(struct dps_recirc *recirc);

/* The key that the flows of a block share. */
dps_key_maker dps_key_block;

static inline struct dps_slice dps_recirc_port_name(const struct dps_recirc_node *node)
{
    return node->port.len ? node->port : DPS_SLICE("any");
}

/* The index of a node, or DPS_NO_ID.  'key' is scratch. */
uint32_t dps_recirc_find(const struct dps_recirc *recirc, uint64_t recirc_id, struct dps_slice port,
                         struct dps_buf *key);

/* The node that 'block' reaches by recirc('id'), or DPS_NO_ID.  'key' is scratch. */
uint32_t dps_recirc_follow(const struct dps_recirc *recirc, const struct dps_recirc_block *block,
                           struct dps_slice id, struct dps_buf *key);
