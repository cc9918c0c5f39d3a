/* The busiest way by which a packet can have come to a datapath flow. */
#pragma once

#include "flow/analysis/recirc.h"

struct dps_way {
    const struct dps_flow *flow; /* NULL if there is none. */
    uint32_t node;
};

/* All zeros is empty. */
struct dps_ways {
    struct dps_intern keys; /* The node that is entered, an Ethernet type and an IP protocol. */
    DPS_ARRAY(struct dps_way) busiest;
};

/* False if memory ran out.  Call dps_ways_free() even then. */
bool dps_ways_make(struct dps_ways *ways, const struct dps_recirc *recirc);
void dps_ways_free(struct dps_ways *ways);

/* A flow of another node that leads to 'node': one that fits the protocols of 'goal', unless none
 * does, as behind the end of a tunnel. */
struct dps_way dps_ways_into(const struct dps_ways *ways, uint32_t node,
                             const struct dps_flow *goal);
