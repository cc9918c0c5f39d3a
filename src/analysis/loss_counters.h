/* Which counters count lost packets, for what cause, and which of them count the same packets.
 * losses.c adds them up. */
#pragma once

#include "analysis/causes.h"
#include "analysis/links.h"

/* Packets with a known cause that a less precise counter includes as well. */
enum dps_overlap {
    DPS_OVERLAP_NONE,
    DPS_OVERLAP_QDISC,
    DPS_OVERLAP_CONNTRACK,
    DPS_OVERLAP_OVS_CONNTRACK, /* Those of the former that no netfilter hook saw. */
    DPS_OVERLAP_RX_DROPPED,    /* What drivers count both by its cause and in rx_dropped. */
    DPS_OVERLAP_FULL_RING,     /* The same, of drivers that may have it in rx_missed_errors. */
    DPS_OVERLAP_RX_MISSED,     /* What those drivers do have there. */
    DPS_OVERLAP_OVS_FLOW,
    DPS_OVERLAP_OVS_MISS,
    DPS_OVERLAP_OVS_METER,
    DPS_N_OVERLAPS,
};

/* What the packets of one row are.  Its strings are static. */
struct dps_loss_role {
    const struct dps_cause *cause; /* NULL if they are no losses. */

    /* Rows of one cause that share it count different packets, and are added up.  It is NULL for a
     * row whose packets another row always has too. */
    const char *evidence;

    /* If its packets need not be lost: what did happen to them, to follow "N packets". */
    const char *doubt;

    /* It counts hits on flows that say "drop", whether or not they lose the packet. */
    bool counts_hits;

    bool is_host_wide;

    enum dps_overlap part_of;
    uint64_t includes; /* A bit for each overlap that may be among its packets. */
};

struct dps_loss_counter {
    const char *metric;
    const char *cause;    /* NULL if only the row can tell. */
    const char *evidence; /* NULL stands for the metric. */
    enum dps_overlap part_of;
    uint64_t includes;
    bool is_host_wide; /* It counts the packets of all network namespaces together. */

    /* May be NULL.  Amends the role by the row's labels. */
    void (*refine)(struct dps_loss_role *role, const struct dps_watched *row,
                   struct dps_link_catalog *links);
};

#define DPS_N_LOSS_COUNTERS 31
extern const struct dps_loss_counter dps_loss_counters[DPS_N_LOSS_COUNTERS];

#define DPS_OVS_DROPS "ovs.drop_packets"
#define DPS_OVS_REJECTS "ovs.reject_packets"
#define DPS_QDISC_DROPS "qdisc.drops"
#define DPS_DATAPATH_LOST "ovs.datapath_lost"

/* What tc's counters include, but only on a host where Open vSwitch has given tc its flows. */
#define DPS_OVERLAPS_OF_OFFLOAD \
    (DPS_BIT(DPS_OVERLAP_OVS_FLOW) | DPS_BIT(DPS_OVERLAP_OVS_MISS) | DPS_BIT(DPS_OVERLAP_OVS_METER))

struct dps_loss_role dps_loss_role_of(const struct dps_loss_counter *counter,
                                      const struct dps_watched *row,
                                      struct dps_link_catalog *links);
