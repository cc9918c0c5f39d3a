/* Tells the port of a service from that of its client.  Clients' ports differ with each connection,
 * so only the service's may set a path or a flow apart. */
#pragma once

#include "source/follow/filter.h"
#include "source/follow/rewrites.h"

/* It starts as zeros, but for 'filter'. */
struct dps_services {
    const struct dps_packet_filter *filter;
    uint64_t ports[(UINT16_MAX + 1) / 64]; /* A bit for each that was seen to be a service's. */
};

/* Takes the flows of packets in the order in which they were sent. */
void dps_services_learn(struct dps_services *services, const struct dps_packet_flow *flow);

/* Whether the service's port is the flow's source. */
bool dps_services_is_reply(const struct dps_services *services, const struct dps_packet_flow *flow);
