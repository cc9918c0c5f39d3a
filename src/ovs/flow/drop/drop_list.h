/* What drop.h finds: where packets have ended, whether that has lost them, and why. */
#pragma once

#include "base/map.h"
#include "ovs/flow/bridge/config.h"
#include "ovs/flow/flow.h"

/* What has become of the packets.  Only DPS_LOST counts in a total of drops. */
enum dps_fate {
    DPS_LOST,
    DPS_REJECTED,  /* The sender gets a reset or an ICMP error. */
    DPS_NOT_LOST,  /* It looks like a drop, but the packet was delivered elsewhere. */
    DPS_UNDECIDED, /* The input does not tell. */
    DPS_OLDER,     /* An ACL's counter that is older than the one in the totals. */
    DPS_N_FATES,
};

enum dps_drop_kind {
    DPS_BY_FLOW, /* Nothing more is known than what the flow says. */
    DPS_BY_ACL,
    DPS_BY_DEFAULT_DENY,
    DPS_BY_CONNECTION_STATE,
    DPS_BY_PORT_SECURITY,
    DPS_BY_ROUTER_POLICY,
    DPS_BY_NO_ROUTE,
    DPS_BY_UNBOUND_PORT,
    DPS_BY_TABLE_MISS,
    DPS_BY_METER,
    DPS_BY_EMPTY_GROUP,
    DPS_BY_CONTROLLER, /* A datapath flow hands its packets to the controller alone. */
    DPS_BY_TUNNEL,
    DPS_BY_LOOPBACK,
    DPS_BY_ROUTER_INPUT, /* A router has got ARP or a flood, which it is not to forward. */
    DPS_BY_SUBROUTINE,
    DPS_N_DROP_KINDS,
};

/* The packets that have ended in one place with one fate.  A flow may have several of these, each
 * with a part of its packets. */
struct dps_drop {
    const struct dps_flow *flow; /* NULL for a meter, and for the misses of a table. */
    uint64_t packets, bytes;
    bool has_packets, has_bytes;
    enum dps_fate fate;
    enum dps_drop_kind kind;
    bool is_shared;  /* The flow ends the packets of all ACLs of its switch. */
    uint32_t id;     /* The meter or the group. */
    uint32_t table;  /* For a meter, the first table that uses it, or DPS_NO_ID. */
    uint64_t cookie; /* The cookie of the OpenFlow flow behind it, or 0. */

    /* For packets that went into tunnels: one of those, if the dump shows them to be of one type.
     */
    const struct dps_bridge_port *tunnel;
    bool is_only_tunnel;

    /* For a port that is bound nowhere: all packets that have ended in this place, and how many
     * other counters explain. */
    uint64_t n_ended, n_explained;

    /* Tells how a flow's packets were split among its drops.  Two readings of a drop can be
     * subtracted only if they agree in this. */
    uint64_t split_key;
};

/* The packets that have broken the security of one port, in one direction. */
struct dps_port_violation {
    const struct dps_flow *dropped_by; /* The flow that drops for all ports of the switch. */
    uint64_t datapath, port;           /* Tunnel keys. */
    bool is_egress;
    uint64_t packets, bytes;
    const char *name; /* As the bridge's ports tell it, or NULL. */
};

typedef DPS_ARRAY(struct dps_drop) dps_drop_array;

/* All zeros is empty. */
struct dps_drop_list {
    dps_drop_array all; /* In the order of the flows, after those that have none. */
    DPS_MAP(struct dps_port_violation) violations; /* By 'dropped_by', then the busiest first. */
};

/* A drop with all of the flow's packets. */
static inline struct dps_drop dps_drop_of(const struct dps_flow *flow, enum dps_fate fate,
                                          enum dps_drop_kind kind)
{
    return (struct dps_drop){ .flow = flow,
                              .packets = flow->packets,
                              .bytes = flow->bytes,
                              .has_packets = flow->has_packets,
                              .has_bytes = flow->has_bytes,
                              .fate = fate,
                              .kind = kind,
                              .table = flow->table,
                              .cookie = flow->kind == DPS_OPENFLOW ? flow->cookie : 0 };
}
