/* Where packets are being lost right now.  The drop source posts what it sees, and the sources that
 * can say more look there first.  On a host with hundreds of namespaces or a million sockets, that
 * spares them reading the rest.  A sampler has one board, which any of its threads may use. */
#pragma once

#include <netinet/in.h>
#include <sys/types.h>

#include "base/array.h"

struct dps_trouble_board;

/* Packets that the kernel has dropped.  What is unknown, or was merged with others, is zero. */
struct dps_dropped_flow {
    ino_t netns;       /* As in the 'identity' of a struct dps_netns. */
    const char *cause; /* A static key of metric/causes.c, or NULL. */
    int ifindex, out_ifindex;
    uint8_t family, protocol;
    uint16_t source_port, destination_port; /* In host order. */
    struct in6_addr source, destination;    /* An IPv4 address is in the first four bytes. */
};

typedef DPS_ARRAY(struct dps_dropped_flow) dps_dropped_flows;

/* Says that the flow has lost more packets.  With only 'netns' set, it says that a counter of loss
 * has risen in that namespace.  'board' may be NULL. */
void dps_trouble_post(struct dps_trouble_board *board, const struct dps_dropped_flow *flow);
