#include "metric/follow.h"

static const struct dps_metric total_metrics[] = {
    { "follow.followed_packets", DPS_COUNTER, "packets", "Packets that matched and were followed" },
    { "follow.sampled_out_packets", DPS_COUNTER, "packets",
      "Packets that matched, but came faster or were more at once than are followed" },
    { "follow.no_room_sightings", DPS_COUNTER, "sightings",
      "Sightings of packets that could not be followed, as too many were under way" },
    { "follow.under_way_packets", DPS_COUNTER, "packets",
      "Packets that matched, but were in a queue already when following began" },
    { "follow.unlisted_packets", DPS_COUNTER, "packets",
      "Packets that were followed, on paths beyond the limit of those that are listed" },
    { "follow.unjudged_sightings", DPS_COUNTER, "sightings",
      "Sightings of packets in which the filter needs bytes that a tracepoint cannot reach" },
    { "follow.missed_sightings", DPS_COUNTER, "sightings",
      "Sightings of any packet that were missed, as they interrupted another or found the ring "
      "full" },
    { "follow.untold_packets", DPS_COUNTER, "packets",
      "Packets that are counted in their path, but have no event of their own" },
    { "follow.rate_limit_packets", DPS_GAUGE, "packets",
      "How many packets a second are followed in the long run", DPS_BACKGROUND },
};

static const struct dps_metric path_metrics[] = {
    { "follow.packets", DPS_COUNTER, "packets",
      "Packets that took this path to its end; each copy and each segment is one" },
    { "follow.segments", DPS_COUNTER, "packets",
      "What they amount to on a wire, where a GSO packet is several" },
    { "follow.bytes", DPS_COUNTER, "bytes", "Their length at the end, from the IP header on" },
    { "follow.unread_packets", DPS_COUNTER, "packets",
      "Those that reached their socket, but that no process was seen to read" },
};

static const struct dps_metric hop_metrics[] = {
    { "follow.queued_ns", DPS_COUNTER, "ns",
      "Time that the path's packets spent in this hop's qdisc" },
};

static const struct dps_metric flow_metrics[] = {
    { "follow.flow_packets", DPS_COUNTER, "packets",
      "Packets of this flow on the path; empty addresses stand for all others" },
};

static const struct dps_metric rewrite_metrics[] = {
    { "follow.rewritten_packets", DPS_COUNTER, "packets",
      "Packets of the path that were changed in this way before this hop" },
};

static const struct dps_metric reader_metrics[] = {
    { "follow.reader_info", DPS_GAUGE, "",
      "1 for a process that read the path's packets, or has their socket" },
};

static const struct dps_metric path_latency_metrics[] = {
    { "follow.path_hop_packets", DPS_COUNTER, "packets",
      "Packets of the path that were timed at this hop" },
    { "follow.path_hop_ns", DPS_COUNTER, "ns",
      "Time from the hop before until the path's packets passed this one" },
};

static const struct dps_metric hop_latency_metrics[] = {
    { "follow.hop_packets", DPS_COUNTER, "packets", "Packets that were timed at this interface" },
    { "follow.hop_ns", DPS_COUNTER, "ns",
      "Time from the hop before until packets passed this interface" },
};

static const struct dps_column total_columns[] = {
    { "FOLLOWED", DPS_BIT(DPS_FOLLOW_FOLLOWED) },
    { "SAMPLED OUT", DPS_BIT(DPS_FOLLOW_SAMPLED_OUT) },
};
static const struct dps_column packet_columns[] = { { "PACKETS", DPS_BIT(DPS_FOLLOW_PACKETS) } };

static const char *const total_labels[] = { "filter" };
static const char *const path_labels[] = { "path",   "protocol", "end",   "netns", "interface",
                                           "reason", "function", "qdisc", "socket" };
static const char *const hop_labels[] = { "path", "hop",     "netns", "interface", "direction",
                                          "kind", "port_of", "qdisc", "via" };
static const char *const flow_labels[] = { "path", "source", "source_port", "destination",
                                           "destination_port" };
static const char *const rewrite_labels[] = { "path", "hop", "what", "from", "to" };
static const char *const reader_labels[] = { "path", "process", "pid" };
static const char *const path_latency_labels[] = { "path", "hop", "min_ns", "max_ns" };
static const char *const hop_latency_labels[] = { "netns", "interface", "direction", "min_ns",
                                                  "max_ns" };

#define OF_PACKETS (DPS_TABLE_SPARSE | DPS_TABLE_ADDRESSES)

/* The first table is private because that decides who may see the events. */
const struct dps_table dps_follow_tables[DPS_N_FOLLOW_TABLES] = {
    [DPS_FOLLOW_TOTALS] = { "follow", "follow.totals", DPS_TABLE_ADDRESSES,
                            DPS_LABELS(total_labels), DPS_METRICS(total_metrics),
                            DPS_COLUMNS(total_columns), .title = "Followed packets",
                            .is_private = true },
    [DPS_FOLLOW_PATHS] = { "follow", "follow.paths", DPS_TABLE_MAIN | OF_PACKETS,
                           DPS_LABELS(path_labels),
                           .minor_labels =
                               DPS_BIT(DPS_FOLLOW_PATH_FUNCTION) | DPS_BIT(DPS_FOLLOW_PATH_QDISC),
                           DPS_METRICS(path_metrics), DPS_COLUMNS(packet_columns),
                           .title = "Paths" },
    [DPS_FOLLOW_HOPS] = { "follow", "follow.hops", OF_PACKETS, DPS_LABELS(hop_labels),
                          DPS_METRICS(hop_metrics), .title = "Hops of paths" },
    [DPS_FOLLOW_FLOWS] = { "follow", "follow.flows", OF_PACKETS, DPS_LABELS(flow_labels),
                           DPS_METRICS(flow_metrics), DPS_COLUMNS(packet_columns),
                           .title = "Flows of paths" },
    [DPS_FOLLOW_REWRITES] = { "follow", "follow.rewrites", OF_PACKETS, DPS_LABELS(rewrite_labels),
                              DPS_METRICS(rewrite_metrics), .title = "Rewrites on paths" },
    [DPS_FOLLOW_READERS] = { "follow", "follow.readers", DPS_TABLE_ADDRESSES,
                             DPS_LABELS(reader_labels), DPS_METRICS(reader_metrics),
                             .title = "Readers of paths", .is_private = true },
    [DPS_FOLLOW_PATH_LATENCY] = { "follow", "follow.path_latency", DPS_TABLE_HISTOGRAM | OF_PACKETS,
                                  DPS_LABELS(path_latency_labels),
                                  DPS_METRICS(path_latency_metrics), .title = "Latency of paths" },
    [DPS_FOLLOW_HOP_LATENCY] = { "follow", "follow.hop_latency",
                                 DPS_TABLE_HISTOGRAM | DPS_TABLE_SPARSE,
                                 DPS_LABELS(hop_latency_labels), DPS_METRICS(hop_latency_metrics),
                                 .title = "Latency of hops" },
};
