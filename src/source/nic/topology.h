/* A link's kind, master and peer, as a note beside its counters.  They tell which links see the
 * same packets. */
#pragma once

#include "metric/block.h"
#include "source/common/netlink.h"

/* Each an ifindex of the link's own namespace, or 0. */
struct dps_link_relations {
    uint32_t master;
    uint32_t peer; /* The other end of a veth, or the link below a VLAN or the like. */
};

/* All zeros is a link of which nothing is known. */
struct dps_topology {
    char kind[24];
    struct dps_link_relations now;
    struct dps_link_relations lately; /* Those that it has had at any time since the last tick. */
    struct dps_note note;
    struct dps_link_relations noted;
    char master[12], peer[12]; /* The labels for 'noted'. */
};

/* Takes in an RTM_NEWLINK message. */
void dps_topology_learn(struct dps_topology *topology, const struct nlmsghdr *message);

/* Once a tick: gives the note of 'link', which may be NULL, its value.  False if memory ran out. */
bool dps_topology_note(struct dps_topology *topology, const struct dps_row *link,
                       struct dps_block *notes);
