#include "source/nic/metrics.h"

#include <linux/if_link.h>

#define PACKETS(name, ...)                               \
    {                                                    \
        "nic." name, DPS_COUNTER, "packets", __VA_ARGS__ \
    }
#define BYTES(name, help)                       \
    {                                           \
        "nic." name, DPS_COUNTER, "bytes", help \
    }
#define FIELD(name) DPS_BIT(offsetof(struct rtnl_link_stats64, name) / sizeof(uint64_t))

static const struct dps_metric link_metrics[] = {
    PACKETS("rx_packets", "Packets received", .role = DPS_METRIC_PACKETS_IN),
    PACKETS("tx_packets", "Packets sent", .role = DPS_METRIC_PACKETS_OUT),
    BYTES("rx_bytes", "Bytes received"),
    BYTES("tx_bytes", "Bytes sent"),
    PACKETS("rx_errors", "Bad packets received", DPS_LOSS("link_errors")),
    PACKETS("tx_errors", "Packets that failed to be sent", DPS_LOSS("link_errors")),
    PACKETS("rx_dropped", "Packets received but not processed", DPS_LOSS("interface")),
    PACKETS("tx_dropped", "Packets dropped on their way out", DPS_LOSS("interface")),
    PACKETS("rx_multicast", "Multicast packets received"),
    PACKETS("tx_collisions", "Collisions while sending"),
    PACKETS("rx_length_errors", "Packets with a bad length"),
    PACKETS("rx_over_errors", "Packets lost to an overflow of the receiver"),
    PACKETS("rx_crc_errors", "Packets with a bad checksum"),
    PACKETS("rx_frame_errors", "Packets with bad alignment"),
    PACKETS("rx_fifo_errors", "Packets lost in the receive FIFO"),
    PACKETS("rx_missed_errors", "Packets that the device dropped for lack of host buffers",
            DPS_LOSS("ring")),
    PACKETS("tx_aborted_errors", "Packets whose sending was aborted"),
    PACKETS("tx_carrier_errors", "Packets not sent for lack of carrier"),
    PACKETS("tx_fifo_errors", "Packets lost to an underrun of the transmit FIFO"),
    PACKETS("tx_heartbeat_errors", "Failed heartbeat tests"),
    PACKETS("tx_window_errors", "Late collisions"),
    PACKETS("rx_compressed", "Compressed packets received"),
    PACKETS("tx_compressed", "Compressed packets sent"),
    PACKETS("rx_nohandler", "Packets dropped on an inactive device, such as a bond's backup"),
    PACKETS("rx_otherhost_dropped", "Packets dropped as meant for another MAC address"),
};

static const struct dps_column link_columns[] = {
    { "RX+TX", FIELD(rx_bytes) | FIELD(tx_bytes), .flags = DPS_COLUMN_RANK_ONLY },
    { "RX", FIELD(rx_bytes), .title = "received" },
    { "TX", FIELD(tx_bytes), .title = "sent" },
    { "RX PKT", FIELD(rx_packets), .title = "packets received" },
    { "TX PKT", FIELD(tx_packets), .title = "packets sent" },
    { "DROPS", FIELD(rx_dropped) | FIELD(tx_dropped) | FIELD(rx_missed_errors),
      .flags = DPS_COLUMN_ALERT },
    { "ERRORS", FIELD(rx_errors) | FIELD(tx_errors), .flags = DPS_COLUMN_ALERT },
};

static const struct dps_metric driver_metrics[] = {
    { "nic.driver_count", DPS_COUNTER, "count",
      "A driver's counter, as in ethtool -S; only with --interface, and of XDP under diagnose",
      DPS_LOSS(NULL) },
};

static const struct dps_column driver_columns[] = { { "COUNT", DPS_BIT(0) } };

static const char *const labels[] = { "interface", "ifindex", "netns", "counter" };
#define IFINDEX_LABEL DPS_BIT(1)

static const struct dps_metric note_metrics[] = {
    { "nic.link_info", DPS_GAUGE, "info",
      "Always 1; the labels give a link's kind, and the ifindex of its master and its peer" },
};

static const char *const note_labels[] = {
    "interface", "ifindex", "netns", "kind", "master", "peer"
};

static const struct dps_metric driver_note_metrics[] = {
    { "nic.driver_info", DPS_GAUGE, "info",
      "Always 1; the labels give a link's driver and its version, as in ethtool -i" },
};

static const char *const driver_note_labels[] = { "interface", "ifindex", "netns", "driver",
                                                  "version" };

static const struct dps_metric xdp_note_metrics[] = {
    { "nic.xdp_info", DPS_GAUGE, "info",
      "Always 1; the labels give a link's XDP program, its id, and the mode in which it runs" },
};

static const char *const xdp_note_labels[] = { "interface", "ifindex", "netns",
                                               "program",   "id",      "mode" };

const struct dps_table dps_nic_tables[] = {
    [DPS_NIC_LINKS] = { "nic", "nic.links", DPS_TABLE_MAIN, labels, DPS_NIC_COUNTER, IFINDEX_LABEL,
                        DPS_METRICS(link_metrics), DPS_COLUMNS(link_columns),
                        .title = "Interfaces" },
    [DPS_NIC_DRIVER] = { "nic", "nic.driver", DPS_LABELS(labels), IFINDEX_LABEL,
                         DPS_METRICS(driver_metrics), DPS_COLUMNS(driver_columns),
                         .title = "Driver counters" },
    [DPS_NIC_XDP_NOTES] = { "nic", "nic.xdp_notes", DPS_LABELS(xdp_note_labels),
                            DPS_METRICS(xdp_note_metrics), .annotates = "nic.links" },
    [DPS_NIC_NOTES] = { "nic", "nic.notes", DPS_LABELS(note_labels), DPS_METRICS(note_metrics),
                        .annotates = "nic.links" },
    [DPS_NIC_DRIVER_NOTES] = { "nic", "nic.driver_notes", DPS_LABELS(driver_note_labels),
                               DPS_METRICS(driver_note_metrics), .annotates = "nic.links" },
};
