/* Explains the packets that sockets dropped: at a full receive buffer or accept queue, at the limit
 * of the protocol's memory, or by a filter. */
#pragma once

#include "analysis/ledger.h"
#include "analysis/losses/case.h"

/* The metrics in the entries of UDP sockets and listeners.  Connections have the first three. */
enum {
    DPS_AT_DROPS,
    DPS_AT_QUEUE,
    DPS_AT_LIMIT,
    DPS_AT_SETTING,
    DPS_AT_WAITING,
    DPS_AT_STALLED,
    DPS_AT_DRAINS,
    DPS_AT_RUNNABLE,
};

/* The fourth metric of a connection. */
#define DPS_AT_READ_BYTES 3

/* The metrics in the entries of a namespace's counters. */
enum {
    DPS_AT_OVERFLOWS,
    DPS_AT_SYN_DROPS,
    DPS_AT_MEMORY_ERRORS,
    DPS_AT_LISTEN_DROPS,
    DPS_AT_UNROUTED_IPV4,
    DPS_AT_UNROUTED_IPV6,
};

struct dps_socket_ledgers {
    const dps_ledger_list *udp, *listeners, *connections;
    const dps_ledger_list *waiting_peers; /* Their first metric is of unaccepted connections. */
    const dps_ledger_list *counters;
};

/* See dps_socket_count_unanswerable(). */
double dps_listeners_count_unanswerable(const struct dps_socket_ledgers *ledgers,
                                        const char *netns);

void dps_socket_explain_drops(struct dps_loss_case *loss, const struct dps_socket_ledgers *ledgers);
