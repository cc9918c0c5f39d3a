#include "analysis/losses/counters.h"

#include "analysis/qdiscs.h"

#define RX_DROPPED_INCLUDES (DPS_BIT(DPS_OVERLAP_RX_DROPPED) | DPS_BIT(DPS_OVERLAP_FULL_RING))

#define HANDOVER DPS_BIT(DPS_OVERLAP_HANDOVER)
#define EGRESS DPS_BIT(DPS_OVERLAP_EGRESS)

static void refine_by_reason(struct dps_loss_role *role, const char *reason)
{
    if (!strcmp(reason, "NETFILTER_DROP")) {
        role->includes = DPS_BIT(DPS_OVERLAP_CONNTRACK);
    } else if (!strcmp(reason, "OVS_DROP_CONNTRACK")) {
        role->part_of = DPS_BIT(DPS_OVERLAP_OVS_CONNTRACK);
    } else if (!strcmp(reason, "OVS_DROP_LAST_ACTION")) {
        /* The kernel gives this reason whenever the last action leaves it the packet.  A sample
         * that does not fire does so, also when an earlier action has sent a copy on. */
        role->evidence = "last action";
        role->doubt = "were dropped by Open vSwitch's flows, or only passed over by their sampling";
    }
    /* The datapath drops a packet that missed in a table as it does one that met a drop flow. */
    if (role->cause == dps_cause_by_key("ovs_flow"))
        role->includes_anywhere = DPS_BIT(DPS_OVERLAP_OVS_MISS);
}

static void refine_reason(struct dps_loss_role *role, const struct dps_watched *row,
                          struct dps_link_catalog *links)
{
    const char *reason = dps_watched_label(row, "reason");
    role->cause = row->state.row->flags & DPS_ROW_ALERT ? dps_cause_of_reason(reason) : NULL;
    role->is_superseded = true;
    refine_by_reason(role, reason);
}

/* Which of the counters without a reason may have counted a drop too. */
static uint64_t overlaps_of_place(const struct dps_cause *cause, const char *function)
{
    const char *key = cause && cause->key ? cause->key : "none";
    bool is_in_ip = dps_matches_any("ip* *frag*", function);
    uint64_t overlaps = DPS_BIT(DPS_OVERLAP_PLACED);
    if (dps_slice_ends(dps_slice_of(function), DPS_MULTICAST_NOTE))
        overlaps |= is_in_ip ? DPS_BIT(DPS_OVERLAP_UNWANTED) : EGRESS | HANDOVER;
    else if (dps_matches_any("link_down tunnel no_target", key))
        overlaps |= EGRESS | HANDOVER;
    else if (dps_matches_any("backlog broadcast_queue", key) || (!strcmp(key, "size") && !is_in_ip))
        overlaps |= HANDOVER;
    else if (dps_matches_any("qdisc tc memory ring cgroup_bpf", key))
        overlaps |= EGRESS;
    else if (dps_matches_any("size neighbour no_route firewall xfrm", key))
        overlaps |= DPS_BIT(DPS_OVERLAP_ROUTING);
    return overlaps;
}

static void refine_place(struct dps_loss_role *role, const struct dps_watched *row,
                         struct dps_link_catalog *links)
{
    const char *reason = dps_watched_label(row, "reason");
    const char *function = dps_watched_label(row, "function");
    role->cause = dps_cause_of_drop(reason, function);
    role->is_placed = true;
    role->is_host_wide = false;
    refine_by_reason(role, reason);
    role->part_of |= overlaps_of_place(role->cause, function);
    if (dps_slice_ends(dps_slice_of(reason), "_INGRESS"))
        role->part_of &= ~EGRESS;
    /* UDP takes the error of a full neighbour table for that of a full queue. */
    if (!strcmp(reason, "NEIGH_CREATEFAIL"))
        role->part_of |= EGRESS;
    if (!strcmp(reason, "IP_OUTNOROUTES"))
        role->part_of |= DPS_BIT(DPS_OVERLAP_UNROUTED);
}

/* A send without a route mostly fails before there is a packet for the tracepoint to see, and a
 * blackhole route counts in no counter of IP.  So only the sum of the two has all. */
static void refine_unrouted(struct dps_loss_role *role, const struct dps_watched *row,
                            struct dps_link_catalog *links)
{
    role->cause = dps_cause_by_key("no_route");
    role->evidence = "places";
    role->includes = DPS_BIT(DPS_OVERLAP_UNROUTED);
}

/* The first release recorded every hit on a drop flow, and did not mark its rows as bad news. */
static void refine_ovs_drop(struct dps_loss_role *role, const struct dps_watched *row,
                            struct dps_link_catalog *links)
{
    const char *cause = dps_watched_label(row, "cause");
    bool has_flow = *dps_watched_label(row, "priority");
    if (!(row->state.row->flags & DPS_ROW_ALERT)) {
        role->evidence = "hits";
        role->counts_hits = true;
    } else if (!has_flow && dps_slice_starts(dps_slice_of(cause), "meter ")) {
        role->cause = dps_cause_by_key("ovs_meter");
        role->part_of = DPS_BIT(DPS_OVERLAP_OVS_METER);
    } else if (!has_flow) {
        role->cause = dps_cause_by_key("ovs_table_miss");
        role->part_of = DPS_BIT(DPS_OVERLAP_OVS_MISS);
    }
}

/* The row's alert flag is not asked: the first release set it by parts of names. */
static void refine_driver_counter(struct dps_loss_role *role, const struct dps_watched *row,
                                  struct dps_link_catalog *links)
{
    const struct dps_driver_counter *counter = dps_link_counter_of(links, row);
    role->cause = counter && counter->cause ? dps_cause_by_key(counter->cause) : NULL;
    if (!role->cause)
        return;
    if (counter->flags & DPS_DRIVER_SHAPED) {
        role->evidence = "shaped";
        role->doubt = "were queued or dropped at an allowance of the cloud instance";
    }
    if (counter->flags & DPS_DRIVER_REPEATS)
        role->evidence = counter->name;
    if (counter->flags & DPS_DRIVER_IN_RX_DROPPED)
        role->part_of = DPS_BIT(DPS_OVERLAP_RX_DROPPED);
    if (counter->flags & DPS_DRIVER_IN_RX_DROPPED_OR_MISSED)
        role->part_of = DPS_BIT(DPS_OVERLAP_FULL_RING);
    if (counter->flags & DPS_DRIVER_IS_RX_DROPPED)
        role->includes = RX_DROPPED_INCLUDES;
}

static void refine_qdisc(struct dps_loss_role *role, const struct dps_watched *row,
                         struct dps_link_catalog *links)
{
    struct dps_slice kind = dps_slice_of(dps_watched_label(row, "kind"));
    if (dps_slice_index(kind, "ingress clsact") >= 0) {
        /* These qdiscs have no queue: their drops are the verdicts of filters. */
        role->cause = dps_cause_by_key("tc");
    } else if (dps_qdisc_only_sums(row)) {
        /* Such a qdisc forgets the drops of a child that is deleted, so its children count in its
         * place. */
        role->cause = NULL;
    } else if (!strcmp(dps_watched_label(row, "parent"), "root") ||
               dps_link_root_only_sums(links, row)) {
        role->part_of = DPS_BIT(DPS_OVERLAP_QDISC);
    } else {
        /* The kernel adds a child's drops to every qdisc above it, but not the segments that tbf
         * drops of a GSO packet that it has split. */
        role->evidence = dps_slice_is(kind, "tbf") ? "segments" : NULL;
    }
}

static void refine_cpu(struct dps_loss_role *role, const struct dps_watched *row,
                       struct dps_link_catalog *links)
{
    if (!strcmp(dps_watched_label(row, "cpu"), "all"))
        role->cause = NULL;
}

static void refine_rx_missed(struct dps_loss_role *role, const struct dps_watched *row,
                             struct dps_link_catalog *links)
{
    const struct dps_known_driver *driver = dps_link_facts_of(links, row).driver;
    if (driver && driver->ring == DPS_RING_IN_RX_DROPPED_ONCE)
        role->part_of = DPS_BIT(DPS_OVERLAP_RX_MISSED);
}

static void refine_rx_dropped(struct dps_loss_role *role, const struct dps_watched *row,
                              struct dps_link_catalog *links)
{
    struct dps_link_facts link = dps_link_facts_of(links, row);
    if (link.hides_full_ring && !link.has_ring_counter)
        role->cause = dps_cause_by_key("ring_or_protocol");
    role->is_of_pair = link.is_pair;
    role->includes_anywhere = link.is_pair ? HANDOVER : 0;
    role->includes_placed = RX_DROPPED_INCLUDES | (link.is_pair ? 0 : HANDOVER);
}

/* A tunnel over a VLAN counts the same packets as that does, so each kind is separate evidence. */
static void refine_link_tx(struct dps_loss_role *role, const struct dps_watched *row,
                           struct dps_link_catalog *links)
{
    struct dps_link_facts link = dps_link_facts_of(links, row);
    role->is_of_pair = link.is_pair;
    role->includes_anywhere = link.is_pair || link.stacked_kind ? HANDOVER : 0;
    if (!strcmp(dps_watched_metric(row)->name, "nic.tx_dropped"))
        role->includes_placed = EGRESS;
    if (link.stacked_kind) {
        role->evidence = link.stacked_kind;
        role->includes_placed = EGRESS | DPS_BIT(DPS_OVERLAP_ROUTING);
        role->includes = DPS_BIT(DPS_OVERLAP_QDISC);
    }
}

/* Open vSwitch's own tunnel ports count no drops, but a port that is a link has the link's. */
static void refine_port_tx(struct dps_loss_role *role, const struct dps_watched *row,
                           struct dps_link_catalog *links)
{
    if (dps_link_is_stacked(links, dps_watched_label(row, "port"))) {
        role->evidence = "stacked ports";
        role->includes = DPS_BIT(DPS_OVERLAP_QDISC);
    }
}

/* By default the loss counters of one source count different packets, and those of two sources may
 * count the same.  'evidence' changes that: see struct dps_loss_role. */
static const struct particular_counter {
    const char *metric;
    const char *evidence, *doubt;
    uint64_t part_of, includes, includes_placed, includes_anywhere;
    bool is_host_wide; /* Although its table is not. */

    /* May be NULL.  Amends the role by the row's labels. */
    void (*refine)(struct dps_loss_role *role, const struct dps_watched *row,
                   struct dps_link_catalog *links);
} particulars[] = {
    { "drop.packets", .evidence = "reasons", .refine = refine_reason },
    { DPS_PLACE_PACKETS, .evidence = "places", .refine = refine_place },
    { "drop.flow_packets", .refine = refine_place },
    { "drop.ip_no_routes", .includes_placed = DPS_BIT(DPS_OVERLAP_UNWANTED) },
    /* IP also counts a datagram as not fragmented if a queue or a link refuses a fragment. */
    { "drop.ip_fragment_errors", .includes_placed = EGRESS | HANDOVER },
    { DPS_UNROUTED_IPV4, .refine = refine_unrouted },
    { DPS_UNROUTED_IPV6, .refine = refine_unrouted },
    { "nic.driver_count", .evidence = "drivers", .refine = refine_driver_counter },
    { DPS_QDISC_DROPS, .refine = refine_qdisc },
    { "drop.conntrack_drops", .part_of = DPS_BIT(DPS_OVERLAP_CONNTRACK) },
    { "drop.udp_send_buffer_errors", .includes = DPS_BIT(DPS_OVERLAP_QDISC),
      .includes_placed = EGRESS, .includes_anywhere = HANDOVER },
    { "drop.ip_discards", .includes = DPS_BIT(DPS_OVERLAP_QDISC) | DPS_BIT(DPS_OVERLAP_CONNTRACK),
      .includes_placed = DPS_BIT(DPS_OVERLAP_PLACED), .includes_anywhere = HANDOVER },
    { "cpu.softnet_drops", .is_host_wide = true, .refine = refine_cpu },
    { "nic.rx_missed_errors", .refine = refine_rx_missed },
    { "nic.tx_errors", .refine = refine_link_tx },
    /* A device is either the kernel's or DPDK's, so the two never count the same packet. */
    { "dpdk.rx_missed", .evidence = "nic" },
    { "dpdk.rx_errors", .evidence = "nic" },
    { "dpdk.tx_errors", .evidence = "nic" },
    { "ovs.port_tx_errors", .refine = refine_port_tx },
    /* Both ends of a veth pair count what it fails to hand over, so rx and tx are not added up. */
    { "nic.rx_dropped", .evidence = "links rx", .includes = RX_DROPPED_INCLUDES,
      .refine = refine_rx_dropped },
    { "nic.tx_dropped", .refine = refine_link_tx },
    { "ovs.port_tx_dropped", .evidence = "ports tx", .refine = refine_port_tx },
    { DPS_OVS_DROPS, .part_of = DPS_BIT(DPS_OVERLAP_OVS_FLOW), .refine = refine_ovs_drop },
    { DPS_OVS_REJECTS, .doubt = "were rejected by OVN, with a reset or an ICMP error" },
};

static const char *cause_of(const struct dps_watched *row)
{
    const struct dps_metric *metric = dps_watched_metric(row);
    const char *cause = metric->cause ?: dps_watched_label(row, "cause");
    cause = *cause ? cause : dps_watched_label(row, "reason");
    return *cause ? cause : metric->name;
}

struct dps_loss_role dps_loss_role_of(const struct dps_watched *row, struct dps_link_catalog *links)
{
    struct particular_counter particular = { 0 };
    for (size_t i = 0; i < DPS_COUNT(particulars); i++) {
        if (!strcmp(particulars[i].metric, dps_watched_metric(row)->name))
            particular = particulars[i];
    }
    struct dps_loss_role role = {
        .cause = row->state.row->flags & DPS_ROW_TOTAL ? NULL : dps_cause_by_key(cause_of(row)),
        .subject = cause_of(row),
        .evidence = particular.evidence ?: row->table->source,
        .doubt = particular.doubt,
        .is_host_wide = particular.is_host_wide || dps_table_is_host_wide(row->table),
        .part_of = particular.part_of,
        .includes = particular.includes,
        .includes_placed = particular.includes_placed,
        .includes_anywhere = particular.includes_anywhere,
    };
    if (role.cause && particular.refine)
        particular.refine(&role, row, links);
    role.includes_placed = role.includes_placed ?: role.includes;
    return role;
}

bool dps_lost_means_failed_upcalls(const struct dps_watched *datapath, bool has_masks)
{
    return !has_masks && dps_metrics_named(datapath->table, "ovs.datapath_masks") &&
           !dps_metrics_named(datapath->table, "ovs.datapath_rx_packets");
}
