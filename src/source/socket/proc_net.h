/* Sockets as /proc/net lists them, for a kernel whose sock_diag modules are not loaded.  It has no
 * limits, no drops of listeners, and no counters of connections. */
#pragma once

#include "source/socket/reading.h"

/* Like dps_diag_dump(), for UDP sockets and listeners. */
int dps_proc_net_dump(enum dps_socket_kind kind, int family, dps_socket_fn *take, void *context);
