/* Finds what has changed between two sightings of a packet, and puts that and flows into words. */
#pragma once

#include <arpa/inet.h>

#include "source/follow/journey.h"

/* Those before DPS_REWRITE_VLAN set a path apart.  The others may befall only some of its packets.
 */
enum dps_rewrite_kind {
    DPS_REWRITE_DECAPSULATED,
    DPS_REWRITE_DESTINATION,
    DPS_REWRITE_SOURCE,
    DPS_REWRITE_ENCAPSULATED,
    DPS_REWRITE_VLAN,
    DPS_REWRITE_DSCP,
    DPS_REWRITE_REASSEMBLED,
    DPS_REWRITE_MERGED,
    DPS_REWRITE_COPIED,
    DPS_REWRITE_SEGMENTED,
    DPS_REWRITE_FRAGMENTED,
    DPS_N_REWRITE_KINDS,
};

#define DPS_REWRITES_OF_PATH (DPS_BIT(DPS_REWRITE_VLAN) - 1)

extern const char *const dps_rewrite_names[DPS_N_REWRITE_KINDS];

/* The way of a packet from one step to the next, or to its end. */
struct dps_leg {
    const struct dps_layers *before, *after;
    const struct dps_follow_device *from, *to; /* 'to' is NULL for the end. */
    uint8_t marks;
    bool is_incoming;
    bool is_reply; /* The service's port is the source's. */
};

/* A bit for each enum dps_rewrite_kind. */
uint64_t dps_leg_rewrites(const struct dps_leg *leg);

/* A hash of what dps_leg_describe() gives. */
uint64_t dps_leg_hash(const struct dps_leg *leg, enum dps_rewrite_kind kind);

#define DPS_REWRITE_BYTES 128

void dps_leg_describe(const struct dps_leg *leg, enum dps_rewrite_kind kind,
                      char from[DPS_REWRITE_BYTES], char to[DPS_REWRITE_BYTES]);

/* "10.0.0.1", or with a port, "10.0.0.1:80" or "[fd00::1]:80". */
void dps_put_endpoint(char text[DPS_REWRITE_BYTES], const struct dps_packet_flow *flow,
                      const uint32_t *address, const char *port);

/* Empty if the flow has no addresses. */
void dps_put_address(char text[INET6_ADDRSTRLEN], const struct dps_packet_flow *flow,
                     const uint32_t *address);

static inline bool dps_packet_has_ports(const struct dps_packet_flow *flow)
{
    return flow->known & DPS_PACKET_HAS_DESTINATION_PORT;
}
