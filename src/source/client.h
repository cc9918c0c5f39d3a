/* Finds out how much a server's client could read of the host's processes for itself. */
#pragma once

#include "metric/audience.h"

/* 'socket_fd' is our end of a TCP connection.  If we have no privilege, and /proc hides nothing,
 * every client is cleared for all.  Otherwise one that cannot be found and looked at is cleared for
 * none: one on another host, or any other user's if we may not trace its process. */
enum dps_clearance dps_client_clearance(int socket_fd);
