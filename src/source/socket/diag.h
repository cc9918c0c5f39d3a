/* Questions to sock_diag, the kernel's interface for listing sockets and looking them up. */
#pragma once

#include "source/common/netlink.h"
#include "source/common/trouble.h"
#include "source/socket/reading.h"

/* Passes on the sockets of one kind and family in the namespace of the calling thread.  'netlink'
 * is opened if need be, and closed if a dump is cut short.  Returns -ECANCELED if 'take' has ended
 * the dump, and -ENOENT if the kernel has no sock_diag for the protocol. */
int dps_diag_dump(struct dps_netlink *netlink, enum dps_socket_kind kind, int family,
                  dps_socket_fn *take, void *context);

/* Passes on the socket that would receive the flow's packets, or the one that sends them.  This
 * costs the same however many sockets there are. */
void dps_diag_find(struct dps_netlink *netlink, const struct dps_dropped_flow *flow, bool is_sender,
                   dps_socket_fn *take, void *context);
