/* Takes the readings of one namespace, from inside it. */
#pragma once

#include "source/common/netlink.h"
#include "source/socket/tracker.h"

enum dps_visit_depth {
    DPS_VISIT_FLOWS,    /* Only looks up the sockets of dropped flows. */
    DPS_VISIT_BASELINE, /* Learns only what the counters stand at, as cheaply as it can. */
    DPS_VISIT_ALL,
};

/* What the visits of one read share. */
struct dps_socket_visits {
    int64_t now_ns;
    bool has_diag_udp, has_diag_tcp; /* False where that would load a module. */
    size_t room[DPS_N_SOCKET_KINDS]; /* How many more sockets may be tracked. */
    unsigned n_lookups;              /* How many more may be made. */
    unsigned n_dear_dumps[DPS_N_SOCKET_KINDS];
    bool lacks_diag; /* A visit has had to make do with /proc/net. */
    struct dps_buf text;
};

/* The receivers of the namespace's own flows among 'dropped' are looked up, and the senders of all
 * of 'strangers'. */
int dps_socket_visit(struct dps_socket_visits *visits, const struct dps_netns *netns,
                     enum dps_visit_depth depth, const dps_dropped_flows *dropped,
                     const dps_dropped_flows *strangers, struct dps_error *err);
