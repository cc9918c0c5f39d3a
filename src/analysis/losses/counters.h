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

    enum dps_overlap part_of;
    uint64_t includes; /* A bit for each overlap that may be among its packets. */
};

#define DPS_OVS_DROPS "ovs.drop_packets"
#define DPS_OVS_REJECTS "ovs.reject_packets"
#define DPS_QDISC_DROPS "qdisc.drops"
#define DPS_DATAPATH_LOST "ovs.datapath_lost"

/* What tc's counters include, but only on a host where Open vSwitch has given tc its flows. */
#define DPS_OVERLAPS_OF_OFFLOAD \
    (DPS_BIT(DPS_OVERLAP_OVS_FLOW) | DPS_BIT(DPS_OVERLAP_OVS_MISS) | DPS_BIT(DPS_OVERLAP_OVS_METER))

static inline bool dps_is_ovs_cause(const char *metric)
{
    return !strcmp(metric, DPS_OVS_DROPS) || !strcmp(metric, DPS_OVS_REJECTS);
}

struct dps_loss_role dps_loss_role_of(const struct dps_watched *row,
                                      struct dps_link_catalog *links);

/* Recordings from before ovs.datapath_rx_packets have something else for ovs.datapath_lost in a
 * datapath in userspace: all upcalls that installed no flow, whose packets mostly went on.  Those
 * are then missing from ovs.datapath_misses.  Only the kernel's datapath has a count of masks. */
bool dps_lost_means_failed_upcalls(const struct dps_watched *datapath, bool has_masks);
