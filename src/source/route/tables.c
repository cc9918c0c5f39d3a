#include "source/route/tables.h"

static const char *const address_labels[] = { "address", "prefix_length", "interface", "netns" };
static const struct dps_metric address_metrics[] = {
    { "route.address_info", DPS_GAUGE, "info", "1 for each address of an interface",
      DPS_BACKGROUND },
};

static const char *const neighbour_labels[] = { "address", "interface", "netns" };
static const struct dps_metric neighbour_metrics[] = {
    [DPS_NEIGHBOUR_STATE] = { "route.neighbour_state", DPS_GAUGE, "info",
                              "1 while it is asked for, 32 when it has failed, and 0 once it has "
                              "answered or has been forgotten" },
    [DPS_NEIGHBOUR_PROBES] = { "route.neighbour_probes", DPS_GAUGE, "probes",
                               "The kernel's count of requests, which starts at ucast_solicit" },
    [DPS_NEIGHBOUR_WAITING_NS] = { "route.neighbour_waiting_ns", DPS_GAUGE, "ns",
                                   "How long packets have been waiting for its answer" },
    [DPS_NEIGHBOUR_FAILED_NS] = { "route.neighbour_failed_ns", DPS_GAUGE, "ns",
                                  "How long ago the kernel gave up on it" },
    [DPS_NEIGHBOUR_CARRIER] = { "route.neighbour_carrier", DPS_GAUGE, "info",
                                "1 if its link has a carrier, and 0 if not", DPS_BACKGROUND },
};
static const struct dps_column neighbour_columns[] = {
    { "WAITING", DPS_BIT(DPS_NEIGHBOUR_WAITING_NS), .flags = DPS_COLUMN_ALERT },
    { "FAILED AGO", DPS_BIT(DPS_NEIGHBOUR_FAILED_NS) },
    { "PROBES", DPS_BIT(DPS_NEIGHBOUR_PROBES) },
};

static const char *const lookup_labels[] = { "netns",     "source",  "destination",   "port",
                                             "interface", "verdict", "route",         "table",
                                             "rule",      "gateway", "out_interface", "setting" };
static const struct dps_metric lookup_metrics[] = {
    { "route.lookup_info", DPS_GAUGE, "info",
      "1 for what routing says of a flow whose packets were dropped", DPS_BACKGROUND },
};

static const char *const main_table_labels[] = { "netns", "family", "default", "routes" };
static const struct dps_metric main_table_metrics[] = {
    { "route.main_table_info", DPS_GAUGE, "info",
      "1 for the first routes of a namespace that loses packets", DPS_BACKGROUND },
};

static const char *const link_labels[] = { "interface", "netns", "bridge", "peer", "peer_netns" };
static const struct dps_metric link_metrics[] = {
    [DPS_ROUTE_LINK_MTU] = { "route.link_mtu_bytes", DPS_GAUGE, "bytes",
                             "The MTU of a link at which packets were too big", DPS_BACKGROUND },
    [DPS_ROUTE_PEER_MTU] = { "route.peer_mtu_bytes", DPS_GAUGE, "bytes",
                             "The MTU of its other end, if it is a veth", DPS_BACKGROUND },
};
static const struct dps_column link_columns[] = {
    { "MTU", DPS_BIT(DPS_ROUTE_LINK_MTU) },
    { "PEER MTU", DPS_BIT(DPS_ROUTE_PEER_MTU) },
};

static const char *const reject_labels[] = { "netns", "route", "table" };
static const struct dps_metric reject_metrics[] = {
    { "route.reject_info", DPS_GAUGE, "info",
      "1 for the first blackhole, unreachable and prohibit routes at the end", DPS_BACKGROUND },
};

static const char *const neighbour_table_labels[] = { "family" };
static const struct dps_metric neighbour_table_metrics[] = {
    [DPS_NEIGHBOUR_OVERFLOWS] = { "route.neighbour_overflows", DPS_COUNTER, "events",
                                  "Times that a new neighbour found the table full" },
    [DPS_NEIGHBOUR_ENTRIES] = { "route.neighbour_entries", DPS_GAUGE, "entries",
                                "Neighbours in the table, permanent ones included" },
    [DPS_NEIGHBOUR_LIMIT] = { "route.neighbour_limit", DPS_GAUGE, "entries",
                              "The most that may be learned: gc_thresh3", DPS_BACKGROUND },
};
static const struct dps_column neighbour_table_columns[] = {
    { "ENTRIES", DPS_BIT(DPS_NEIGHBOUR_ENTRIES) },
    { "LIMIT", DPS_BIT(DPS_NEIGHBOUR_LIMIT) },
    { "OVERFLOWS", DPS_BIT(DPS_NEIGHBOUR_OVERFLOWS), .flags = DPS_COLUMN_ALERT },
};

const struct dps_table dps_route_tables[] = {
    [DPS_ROUTE_ADDRESSES] = { "route", "route.addresses", DPS_TABLE_ADDRESSES,
                              DPS_LABELS(address_labels), DPS_METRICS(address_metrics),
                              .title = "Addresses" },
    [DPS_ROUTE_NEIGHBOURS] = { "route", "route.neighbours", DPS_TABLE_ADDRESSES,
                               DPS_LABELS(neighbour_labels), DPS_METRICS(neighbour_metrics),
                               DPS_COLUMNS(neighbour_columns),
                               .title = "Neighbours that do not answer" },
    [DPS_ROUTE_LOOKUPS] = { "route", "route.lookups", DPS_TABLE_ADDRESSES,
                            DPS_LABELS(lookup_labels), DPS_METRICS(lookup_metrics),
                            .title = "Routes of dropped flows" },
    [DPS_ROUTE_MAIN_TABLES] = { "route", "route.main_tables", DPS_TABLE_ADDRESSES,
                                DPS_LABELS(main_table_labels), DPS_METRICS(main_table_metrics),
                                .title = "Main routing tables" },
    [DPS_ROUTE_LINKS] = { "route", "route.links", DPS_LABELS(link_labels),
                          DPS_METRICS(link_metrics), DPS_COLUMNS(link_columns),
                          .title = "Links at which packets were too big" },
    [DPS_ROUTE_REJECTS] = { "route", "route.rejects", DPS_TABLE_ADDRESSES,
                            DPS_LABELS(reject_labels), DPS_METRICS(reject_metrics),
                            .title = "Routes that reject" },
    [DPS_ROUTE_NEIGHBOUR_TABLES] = { "route", "route.neighbour_tables", DPS_TABLE_HOST_WIDE,
                                     DPS_LABELS(neighbour_table_labels),
                                     DPS_METRICS(neighbour_table_metrics),
                                     DPS_COLUMNS(neighbour_table_columns),
                                     .title = "Neighbour tables" },
};
