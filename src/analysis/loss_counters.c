#include "analysis/loss_counters.h"

#include "analysis/qdiscs.h"

#define RX_DROPPED_INCLUDES (DPS_BIT(DPS_OVERLAP_RX_DROPPED) | DPS_BIT(DPS_OVERLAP_FULL_RING))

static void refine_reason(struct dps_loss_role *role, const struct dps_watched *row,
                          struct dps_link_catalog *links)
{
    const char *reason = dps_watched_label(row, "reason");
    if (!(row->member.row->flags & DPS_ROW_ALERT))
        return;
    role->cause = dps_cause_of_reason(reason);
    if (!strcmp(reason, "NETFILTER_DROP")) {
        role->includes = DPS_BIT(DPS_OVERLAP_CONNTRACK);
    } else if (!strcmp(reason, "OVS_DROP_CONNTRACK")) {
        role->part_of = DPS_OVERLAP_OVS_CONNTRACK;
    } else if (!strcmp(reason, "OVS_DROP_LAST_ACTION")) {
        /* The kernel gives this reason whenever the last action leaves it the packet.  A sample
         * that does not fire does so, also when an earlier action has sent a copy on. */
        role->evidence = "last action";
        role->doubt = "were dropped by Open vSwitch's flows, or only passed over by their sampling";
    }
    /* The datapath drops a packet that missed in a table as it does one that met a drop flow. */
    if (role->cause == dps_cause_by_key("ovs_flow"))
        role->includes = DPS_BIT(DPS_OVERLAP_OVS_MISS);
}

/* The first release recorded every hit on a drop flow, and did not mark its rows as bad news. */
static void refine_ovs_drop(struct dps_loss_role *role, const struct dps_watched *row,
                            struct dps_link_catalog *links)
{
    const char *cause = dps_watched_label(row, "cause");
    bool has_flow = *dps_watched_label(row, "priority");
    if (!(row->member.row->flags & DPS_ROW_ALERT)) {
        role->evidence = "hits";
        role->counts_hits = true;
    } else if (!has_flow && dps_slice_starts(dps_slice_of(cause), "meter ")) {
        role->cause = dps_cause_by_key("ovs_meter");
        role->part_of = DPS_OVERLAP_OVS_METER;
    } else if (!has_flow) {
        role->cause = dps_cause_by_key("ovs_table_miss");
        role->part_of = DPS_OVERLAP_OVS_MISS;
    }
}

static void refine_ovs_reject(struct dps_loss_role *role, const struct dps_watched *row,
                              struct dps_link_catalog *links)
{
    role->doubt = "were rejected by OVN, with a reset or an ICMP error";
}

/* The row's alert flag is not asked: the first release set it by parts of names. */
static void refine_driver_counter(struct dps_loss_role *role, const struct dps_watched *row,
                                  struct dps_link_catalog *links)
{
    const struct dps_driver_counter *counter = dps_link_counter_of(links, row);
    if (!counter || !counter->cause)
        return;
    role->cause = dps_cause_by_key(counter->cause);
    if (counter->flags & DPS_DRIVER_SHAPED) {
        role->evidence = "shaped";
        role->doubt = "were queued or dropped at an allowance of the cloud instance";
    }
    if (counter->flags & DPS_DRIVER_REPEATS)
        role->evidence = counter->name;
    if (counter->flags & DPS_DRIVER_IN_RX_DROPPED)
        role->part_of = DPS_OVERLAP_RX_DROPPED;
    if (counter->flags & DPS_DRIVER_IN_RX_DROPPED_OR_MISSED)
        role->part_of = DPS_OVERLAP_FULL_RING;
    if (counter->flags & DPS_DRIVER_IS_RX_DROPPED)
        role->includes = RX_DROPPED_INCLUDES;
}

static void refine_qdisc(struct dps_loss_role *role, const struct dps_watched *row,
                         struct dps_link_catalog *links)
{
    struct dps_slice kind = dps_slice_of(dps_watched_label(row, "kind"));
    if (dps_slice_index(kind, "ingress clsact") >= 0) {
        /* These have no queue: their drops are the verdicts of filters. */
        role->cause = dps_cause_by_key("tc");
    } else if (dps_qdisc_only_sums(row)) {
        /* It forgets the drops of a child that is deleted, so its children count in its place. */
        role->cause = NULL;
    } else if (!strcmp(dps_watched_label(row, "parent"), "root") ||
               dps_link_root_only_sums(links, row)) {
        role->part_of = DPS_OVERLAP_QDISC;
    } else {
        /* The kernel adds a child's drops to every qdisc above it. */
        role->evidence = NULL;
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
        role->part_of = DPS_OVERLAP_RX_MISSED;
}

static void refine_rx_dropped(struct dps_loss_role *role, const struct dps_watched *row,
                              struct dps_link_catalog *links)
{
    struct dps_link_facts link = dps_link_facts_of(links, row);
    if (link.hides_full_ring && !link.has_ring_counter)
        role->cause = dps_cause_by_key("ring_or_protocol");
}

/* A tunnel over a VLAN counts the same packets as that does, so each kind is a witness. */
static void refine_link_tx(struct dps_loss_role *role, const struct dps_watched *row,
                           struct dps_link_catalog *links)
{
    const char *kind = dps_link_facts_of(links, row).stacked_kind;
    if (kind) {
        role->evidence = kind;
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

const struct dps_loss_counter dps_loss_counters[] = {
    { "drop.packets", .is_host_wide = true, .refine = refine_reason },
    { "nic.driver_count", .refine = refine_driver_counter },
    { DPS_QDISC_DROPS, "qdisc", .refine = refine_qdisc },
    { "drop.conntrack_drops", "conntrack", .part_of = DPS_OVERLAP_CONNTRACK },
    { "drop.udp_receive_buffer_errors", "receive_buffer", "protocols" },
    { "drop.tcp_receive_buffer_errors", "receive_buffer", "protocols" },
    { "drop.tcp_listen_drops", "listen_queue" },
    { "drop.udp_send_buffer_errors", "send_buffer", .includes = DPS_BIT(DPS_OVERLAP_QDISC) },
    { "drop.udp_no_ports", "no_socket" },
    { "drop.ip_no_routes", "no_route" },
    { "drop.ip_fragment_errors", "size" },
    { "drop.ip_header_errors", "malformed", "protocols" },
    { "drop.tcp_errors", "malformed", "protocols" },
    { "drop.ip_discards", "ip_discards",
      .includes = DPS_BIT(DPS_OVERLAP_QDISC) | DPS_BIT(DPS_OVERLAP_CONNTRACK) },
    { "cpu.softnet_drops", "backlog", .is_host_wide = true, .refine = refine_cpu },
    { "nic.rx_missed_errors", "ring", "devices", .refine = refine_rx_missed },
    { "dpdk.rx_missed", "ring", "devices" },
    { "dpdk.rx_no_mbuf", "memory" },
    { "nic.rx_errors", "link_errors", "devices" },
    { "nic.tx_errors", "link_errors", "devices", .refine = refine_link_tx },
    { "dpdk.rx_errors", "link_errors", "devices" },
    { "dpdk.tx_errors", "link_errors", "devices" },
    { "ovs.port_rx_errors", "link_errors", "ports" },
    { "ovs.port_tx_errors", "link_errors", "ports", .refine = refine_port_tx },
    /* What a veth fails to hand over, both ends count. */
    { "nic.rx_dropped", "interface", .includes = RX_DROPPED_INCLUDES, .refine = refine_rx_dropped },
    { "nic.tx_dropped", "interface", .refine = refine_link_tx },
    { "ovs.port_rx_dropped", "interface" },
    { "ovs.port_tx_dropped", "interface", .refine = refine_port_tx },
    { DPS_OVS_DROPS, "ovs_flow", .part_of = DPS_OVERLAP_OVS_FLOW, .refine = refine_ovs_drop },
    { DPS_OVS_REJECTS, "ovs_reject", .refine = refine_ovs_reject },
    { DPS_DATAPATH_LOST, "upcall_queue" },
};

struct dps_loss_role dps_loss_role_of(const struct dps_loss_counter *counter,
                                      const struct dps_watched *row, struct dps_link_catalog *links)
{
    struct dps_loss_role role = {
        .cause = counter->cause ? dps_cause_by_key(counter->cause) : NULL,
        .evidence = counter->evidence ?: counter->metric,
        .is_host_wide = counter->is_host_wide,
        .part_of = counter->part_of,
        .includes = counter->includes,
    };
    if (counter->refine)
        counter->refine(&role, row, links);
    return role;
}
