#include "metric/legacy.h"

#include "base/array.h"
#include "base/slice.h"
#include "metric/select.h"

/* Metrics that are newer than the first release have no place here. */
static const struct meaning {
    const char *metrics; /* Names, with blanks between. */
    enum dps_metric_role role;
    const char *cause;

    const char *heading; /* In place of 'metrics', for the columns that have it. */
    const char *title;   /* Of those columns, or of the table that begins with the metric. */

    const char *chart, *per; /* The title of a chart of the metric, and what divides it there. */
    uint64_t flags;          /* Of the chart if there is one, or else of the metric's table. */
} meanings[] = {
    { "nic.rx_packets dpdk.rx_packets", DPS_METRIC_PACKETS_IN },
    { "nic.tx_packets dpdk.tx_packets", DPS_METRIC_PACKETS_OUT },
    { "drop.packets nic.driver_count", DPS_LOSS(NULL) },
    { "qdisc.drops", DPS_LOSS("qdisc") },
    { "drop.conntrack_drops", DPS_LOSS("conntrack") },
    { "drop.udp_receive_buffer_errors drop.tcp_receive_buffer_errors", DPS_LOSS("receive_buffer") },
    { "drop.tcp_listen_drops", DPS_LOSS("listen_queue") },
    { "drop.udp_send_buffer_errors", DPS_LOSS("send_buffer") },
    { "drop.udp_no_ports", DPS_LOSS("no_socket") },
    { "drop.ip_no_routes", DPS_LOSS("no_route") },
    { "drop.ip_fragment_errors", DPS_LOSS("size") },
    { "drop.ip_header_errors drop.tcp_errors", DPS_LOSS("malformed") },
    { "drop.ip_discards", DPS_LOSS("ip_discards") },
    { "cpu.softnet_drops", DPS_LOSS("backlog") },
    { "nic.rx_missed_errors dpdk.rx_missed", DPS_LOSS("ring") },
    { "dpdk.rx_no_mbuf", DPS_LOSS("memory") },
    { "nic.rx_errors nic.tx_errors dpdk.rx_errors dpdk.tx_errors ovs.port_rx_errors "
      "ovs.port_tx_errors",
      DPS_LOSS("link_errors") },
    { "nic.rx_dropped nic.tx_dropped ovs.port_rx_dropped ovs.port_tx_dropped",
      DPS_LOSS("interface") },
    { "ovs.drop_packets", DPS_LOSS("ovs_flow"), .title = "OVS drops" },
    { "ovs.reject_packets", DPS_LOSS("ovs_reject") },
    { "ovs.datapath_lost", DPS_LOSS("upcall_queue") },
    { "cpu.idle_ns cpu.iowait_ns cpu.steal_ns cpu.running_tasks cpu.blocked_tasks cpu.load1 "
      "cpu.load5 cpu.load15 memory.free_bytes memory.available_bytes memory.buffers_bytes "
      "memory.cached_bytes memory.dirty_bytes memory.slab_reclaimable_bytes process.vms_bytes "
      "perf.enabled_ns perf.running_ns",
      DPS_BACKGROUND },
    { "sampler.cpu_ns sampler.ticks sampler.missed_ticks sampler.read_ns sampler.read_failures",
      .flags = DPS_TABLE_OWN },

    { "cpu.user_ns", .title = "CPUs" },
    { "cpu.context_switches", .title = "Scheduler", .chart = "context switches" },
    { "cpu.load1", .chart = "1 min load" },
    { "cpu.load5", .chart = "5 min load" },
    { "cpu.load15", .chart = "15 min load" },
    { "memory.used_bytes", .title = "Memory", .chart = "share in use", .per = "memory.total_bytes",
      .flags = DPS_COLUMN_TREND },
    { "nic.rx_packets", .title = "Interfaces" },
    { "nic.driver_count", .title = "Driver counters" },
    { "qdisc.drops", .title = "Qdiscs" },
    { "drop.conntrack_drops", .title = "Connection tracking" },
    { "ovs.reject_packets", .title = "OVS rejects" },
    { "ovs.not_lost_packets", .title = "OVS drops that lose nothing" },
    { "process.cpu_ns", .title = "Processes" },
    { "bpf.run_ns", .title = "BPF programs", .chart = "CPU time, cumulative",
      .flags = DPS_COLUMN_CUMULATIVE },
    { "app.count", .title = "The program's counters", .flags = DPS_TABLE_IMPLICIT },
    { "perf.count", .title = "Perf events" },
    { "drop.packets", .title = "Kernel", .flags = DPS_TABLE_HOST_WIDE },
    { "drop.missed_packets", .title = "Drops of unknown reason", .flags = DPS_TABLE_HOST_WIDE },
    { "drop.ip_header_errors", .title = "IP, TCP and UDP" },
    { "doca.packets", .title = "DOCA entries" },
    { "doca.pipe_entries", .title = "DOCA pipes" },
    { "dpdk.rx_packets", .title = "DPDK ports" },
    { "dpdk.queue_rx_packets", .title = "DPDK queues" },
    { "ovs.datapath_hits", .title = "OVS datapaths" },
    { "ovs.port_rx_packets", .title = "OVS ports" },
    { "ovs.flow_packets", .title = "OVS flows" },
    { "ovs.table_lookups", .title = "OVS tables" },

    { .heading = "RX", .title = "received" },
    { .heading = "TX", .title = "sent" },
    { .heading = "RX PKT", .title = "packets received" },
    { .heading = "TX PKT", .title = "packets sent" },
    { .heading = "PKT", .title = "packets" },
    { .heading = "PKTS", .title = "packets" },
    { .heading = "BYTES", .title = "traffic" },
    { .heading = "CPU", .title = "CPU time" },
    { .heading = "RSS", .title = "resident memory" },
    { .heading = "FDS", .title = "descriptors" },
    { .heading = "NS/RUN", .title = "time per run" },
    { .heading = "NET_RX", .title = "NET_RX softirqs" },
    { .heading = "RCVBUF", .title = "full receive buffers" },
    { .heading = "LISTEN", .title = "listen drops" },
    { .heading = "RETRANS", .title = "retransmits" },
    { .heading = "IP ERRORS", .title = "IP errors" },
};

void dps_legacy_supply_meanings(struct dps_table_storage *storage)
{
    struct dps_table *table = &storage->table;
    for (const struct meaning *row = meanings; row < meanings + DPS_COUNT(meanings); row++) {
        for (size_t i = 0; row->heading && i < table->n_columns; i++) {
            if (!strcmp(storage->columns[i].heading, row->heading))
                storage->columns[i].title = row->title;
        }
        uint64_t named = dps_metrics_named(table, row->metrics),
                 per = dps_metrics_named(table, row->per);
        DPS_EACH_BIT (i, row->role ? named : 0)
            dps_metric_set_role(&storage->metrics[i], row->role, row->cause);
        if (row->title && named & DPS_BIT(0))
            table->title = row->title;
        if (named && !row->chart)
            table->flags |= row->flags;
        else if (named && (per || !row->per))
            storage->charts[table->n_charts++] =
                (struct dps_column){ "", named, per, row->flags, row->chart };
    }
}
