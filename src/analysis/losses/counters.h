/* What is particular about some counters of lost packets: which of them count the same packets, and
 * what a row's labels say about the cause.  A metric with the role DPS_METRIC_LOSS needs nothing
 * here to be counted. */
#pragma once

#include "analysis/links.h"
#include "metric/causes.h"

/* Packets with a known cause that a less precise counter includes as well. */
enum dps_overlap {
    DPS_OVERLAP_NONE,
    DPS_OVERLAP_QDISC,
    DPS_OVERLAP_CONNTRACK,
    DPS_OVERLAP_OVS_CONNTRACK, /* Drops of conntrack that no netfilter hook saw. */
    DPS_OVERLAP_RX_DROPPED,    /* What drivers count both by its cause and in rx_dropped. */
    DPS_OVERLAP_FULL_RING,     /* What they count by cause, and there or in rx_missed_errors. */
    DPS_OVERLAP_RX_MISSED,     /* The rx_missed_errors of the latter drivers. */
    DPS_OVERLAP_OVS_FLOW,
    DPS_OVERLAP_OVS_MISS,
    DPS_OVERLAP_OVS_METER,

    /* These are counted at the kernel's tracepoint, by place. */
    DPS_OVERLAP_PLACED,   /* Every drop. */
    DPS_OVERLAP_ROUTING,  /* Drops on the way through IP, which a tunnel's packets take again. */
    DPS_OVERLAP_UNWANTED, /* Multicast that a healthy host drops. */
    DPS_OVERLAP_EGRESS,   /* Drops between IP and a link's driver. */
    DPS_OVERLAP_HANDOVER, /* Drops between a link and the receiving stack. */
    DPS_OVERLAP_UNROUTED, /* Packets that were sent from here without a route. */
    DPS_N_OVERLAPS,
};

/* What the packets of one row are.  The strings last as long as its table, but for 'subject'. */
struct dps_loss_role {
    const struct dps_cause *cause; /* NULL if they are no losses. */
    const char *subject;           /* What to call a cause that has no key. */

    /* Rows of one cause that share it count different packets, and are added up.  It is NULL for a
     * row whose packets another row always has too. */
    const char *evidence;

    /* If its packets need not be lost: what did happen to them, to follow "N packets". */
    const char *doubt;

    /* It counts hits on flows that say "drop", whether or not they lose the packet. */
    bool counts_hits;

    bool is_host_wide;

    bool is_placed;     /* It is a row of drop.place_packets. */
    bool is_superseded; /* By those rows, if the stream has them. */
    bool is_of_pair;    /* The other end of its link counts the same packets. */

    /* These have a bit for each overlap. */
    uint64_t part_of;
    uint64_t includes;          /* Those of its namespace that may be among its packets. */
    uint64_t includes_placed;   /* The same, for a stream that has drop.place_packets. */
    uint64_t includes_anywhere; /* Those of any namespace. */
};

#define DPS_PLACE_PACKETS "drop.place_packets"
#define DPS_UNROUTED_IPV4 "drop.ip_send_no_routes"
#define DPS_UNROUTED_IPV6 "drop.ip6_send_no_routes"
#define DPS_OVS_DROPS "ovs.drop_packets"
#define DPS_OVS_REJECTS "ovs.reject_packets"
#define DPS_QDISC_DROPS "qdisc.drops"
#define DPS_DATAPATH_LOST "ovs.datapath_lost"

/* What tc's counters include, but only on a host where Open vSwitch has given tc its flows. */
#define DPS_OVERLAPS_OF_OFFLOAD \
    (DPS_BIT(DPS_OVERLAP_OVS_FLOW) | DPS_BIT(DPS_OVERLAP_OVS_MISS) | DPS_BIT(DPS_OVERLAP_OVS_METER))

/* A switch spans namespaces, and its own counters name none.  So its losses are all kept in ours.
 */
static inline bool dps_is_ovs_cause(const struct dps_cause *cause)
{
    return cause->key && dps_slice_starts(dps_slice_of(cause->key), "ovs_");
}

/* For a row of drop.place_packets or drop.flow_packets, this goes by its reason and function. */
struct dps_loss_role dps_loss_role_of(const struct dps_watched *row,
                                      struct dps_link_catalog *links);

/* Recordings from before ovs.datapath_rx_packets have something else for ovs.datapath_lost in a
 * datapath in userspace: all upcalls that installed no flow, whose packets mostly went on.  Those
 * are then missing from ovs.datapath_misses.  Only the kernel's datapath has a count of masks. */
bool dps_lost_means_failed_upcalls(const struct dps_watched *datapath, bool has_masks);
