/* Finds out how much a server's client could read of the host's processes for itself. */
#pragma once

#include "metric/audience.h"

/* The server waits for each search of /proc, so long searches draw on a reserve that time refills.
 * All zeros is a full one. */
struct dps_search_reserve {
    int64_t full_at_ns;
};

/* 'socket_fd' is our end of a TCP connection.  If we have no privilege, and /proc hides nothing,
 * every client is cleared for all.  Otherwise one that is not found, as on another host, is cleared
 * for none. */
enum dps_clearance dps_client_clearance(int socket_fd, struct dps_search_reserve *reserve);
