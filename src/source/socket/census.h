/* The cheap questions about the namespace of the calling thread, which spare dumps.  A dump walks
 * a hash table that all namespaces share, however few sockets this one has. */
#pragma once

#include "base/buf.h"
#include "source/socket/reading.h"

/* How many sockets are in use: of IPv4, and of IPv6. */
struct dps_socket_census {
    uint64_t udp[2], tcp[2];
};

int dps_socket_census(struct dps_socket_census *census, struct dps_buf *text);

/* What has never happened in the namespace, and so to none of its sockets. */
struct dps_socket_history {
    bool has_no_losses[DPS_N_SOCKET_KINDS]; /* No drops; of connections, no retransmits either. */
    bool has_no_zero_windows;
};

/* Asks only about the protocols that 'census' has sockets of. */
struct dps_socket_history dps_socket_history(const struct dps_socket_census *census,
                                             struct dps_buf *text);

/* The setting net.core.NAME, or 0 if it cannot be read. */
uint64_t dps_socket_core_setting(const char *name, struct dps_buf *text);
