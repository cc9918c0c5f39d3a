/* The tables of the socket source. */
#pragma once

#include "metric/table.h"
#include "source/socket/reading.h"

/* The first three have a row for a socket, and are numbered as its kind is. */
enum dps_socket_table {
    DPS_SOCKETS_BY_LISTENER = DPS_N_SOCKET_KINDS,
    DPS_SOCKETS_BY_PEER,
    DPS_SOCKETS_BY_PROCESS,
    DPS_SOCKET_NAMESPACES,
    DPS_N_SOCKET_TABLES,
};

/* Of UDP sockets and listeners.  Connections have the first three too. */
enum {
    DPS_SOCKET_DROPS,
    DPS_SOCKET_QUEUE,
    DPS_SOCKET_LIMIT,
    DPS_SOCKET_SETTING,
    DPS_SOCKET_WAITING,
    DPS_SOCKET_STALLED,
    DPS_SOCKET_DRAINS,
    DPS_SOCKET_RUNNABLE,
};

enum {
    DPS_CONNECTION_READ = DPS_SOCKET_LIMIT + 1,
    DPS_CONNECTION_UNREAD,
    DPS_CONNECTION_UNSENT,
    DPS_CONNECTION_OWN_CLOSED,
    DPS_CONNECTION_OWN_AGE,
    DPS_CONNECTION_PEER_CLOSED,
    DPS_CONNECTION_PEER_AGE,
    DPS_MAX_SOCKET_METRICS,
};

/* Of the sums of connections. */
enum {
    DPS_TCP_RETRANSMITS,
    DPS_TCP_NEEDLESS,
    DPS_TCP_SENT,
    DPS_TCP_ZERO_WINDOW,
    DPS_TCP_CONNECTIONS,
    DPS_TCP_UNACCEPTED,
    DPS_TCP_RTT,
};

enum {
    DPS_SOCKETS_UDP,
    DPS_SOCKETS_TCP,
    DPS_SOCKETS_LEFT_OUT,
};

/* Each table's labels begin with the netns, and but for the namespaces' end with these many of the
 * process. */
#define DPS_N_OWNER_LABELS 6

extern const struct dps_table dps_socket_tables[DPS_N_SOCKET_TABLES];
