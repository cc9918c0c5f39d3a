/* Requests to the routing netlink of one namespace.  Each has a limit on its replies, as a
 * table may have a million routes. */
#pragma once

#include <net/if.h>

#include "source/common/netlink.h"

/* The socket is opened by the first request that needs it. */
struct dps_route_client {
    const struct dps_netns *netns;
    struct dps_netlink netlink;
    bool is_final; /* The name no longer leads to the namespace, so no socket can be opened. */
};

/* Passes on at most 'limit' replies, and returns -E2BIG if there were more.  Other results are
 * those of the kernel, or of opening the socket. */
int dps_route_ask(struct dps_route_client *client, union dps_netlink_request *request, size_t limit,
                  dps_netlink_fn *handle, void *context);

struct dps_ifname {
    char text[IF_NAMESIZE];
};

/* The name of an interface in the namespace of the socket, or an empty one. */
struct dps_ifname dps_route_ifname(const struct dps_netlink *netlink, int ifindex);
