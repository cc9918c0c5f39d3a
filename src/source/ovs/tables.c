#include "source/ovs/tables.h"

#include "base/clock.h"

/* Open vSwitch credits its flows and tables about twice a second. */
#define WINDOW_NS (2 * DPS_SECOND)

static const struct dps_metric drop_metrics[] = {
    { "ovs.drop_packets", DPS_COUNTER, "packets", "Packets that the switch has lost for this cause",
      WINDOW_NS, DPS_LOSS("ovs_flow") },
    { "ovs.drop_bytes", DPS_COUNTER, "bytes", "Their bytes", WINDOW_NS },
};

static const struct dps_metric reject_metrics[] = {
    { "ovs.reject_packets", DPS_COUNTER, "packets",
      "Packets that OVN has answered with a reset or an ICMP error", WINDOW_NS,
      DPS_LOSS("ovs_reject") },
    { "ovs.reject_bytes", DPS_COUNTER, "bytes", "Their bytes", WINDOW_NS },
};

static const struct dps_metric not_lost_metrics[] = {
    { "ovs.not_lost_packets", DPS_COUNTER, "packets",
      "Packets that met a drop flow but went their way, as into a tunnel", WINDOW_NS },
    { "ovs.not_lost_bytes", DPS_COUNTER, "bytes", "Their bytes", WINDOW_NS },
};

static const struct dps_metric flow_metrics[] = {
    { "ovs.flow_packets", DPS_COUNTER, "packets", "Packets that have hit this OpenFlow flow",
      WINDOW_NS },
    { "ovs.flow_bytes", DPS_COUNTER, "bytes", "Their bytes", WINDOW_NS },
};

static const struct dps_metric table_metrics[] = {
    { "ovs.table_lookups", DPS_COUNTER, "packets", "Packets looked up in this OpenFlow table",
      WINDOW_NS },
    { "ovs.table_matches", DPS_COUNTER, "packets", "Those of them that found a flow", WINDOW_NS },
    { "ovs.table_flows", DPS_GAUGE, "flows", "Flows in the table, idle ones included" },
};

static const struct dps_metric stage_metrics[] = {
    { "ovs.table_stage_info", DPS_GAUGE, "info",
      "Always 1; the label names an OVN stage that packets have passed in this table" },
};

static const struct dps_metric meter_metrics[] = {
    { "ovs.meter_rate_packets", DPS_GAUGE, "packets",
      "The packets that this meter lets through in a second", DPS_BACKGROUND },
    { "ovs.meter_rate_bytes", DPS_GAUGE, "bytes", "The bytes that it lets through in a second",
      DPS_BACKGROUND },
};

static const struct dps_column meter_columns[] = {
    { "PKT/s LIMIT", DPS_BIT(DPS_OVS_RATE_PACKETS), .title = "limit in packets a second" },
    { "BYTES/s LIMIT", DPS_BIT(DPS_OVS_RATE_BYTES), .title = "limit in bytes a second" },
};

static const struct dps_column drop_columns[] = {
    { "DROPS", DPS_BIT(DPS_OVS_PACKETS), .flags = DPS_COLUMN_ALERT },
};

static const struct dps_column reject_columns[] = {
    { "REJECTS", DPS_BIT(DPS_OVS_PACKETS), .flags = DPS_COLUMN_ALERT },
};

static const struct dps_column flow_columns[] = {
    { "PKT", DPS_BIT(DPS_OVS_PACKETS), .title = "packets" },
    { "BYTES", DPS_BIT(DPS_OVS_BYTES), .title = "traffic" },
};

static const struct dps_column table_columns[] = {
    { "LOOKUPS", DPS_BIT(DPS_OVS_LOOKUPS) },
    { "MATCHED", DPS_BIT(DPS_OVS_MATCHES), DPS_BIT(DPS_OVS_LOOKUPS) },
    { "FLOWS", DPS_BIT(DPS_OVS_N_FLOWS) },
};

static const char *const drop_labels[] = { "bridge",   "stage",  "switch",  "cause",   "table",
                                           "priority", "cookie", "in_port", "out_port" };
static const char *const flow_labels[] = { "bridge",   "stage",  "switch",  "match",    "table",
                                           "priority", "cookie", "in_port", "out_port", "actions" };
static const char *const table_labels[] = { "bridge", "table", "stage" };
static const char *const meter_labels[] = { "bridge", "meter" };

#define MINOR_LABELS(end) (DPS_BIT(end) - DPS_BIT(DPS_OVS_PRIORITY))

const struct dps_table dps_ovs_tables[] = {
    [DPS_OVS_DROPS] = { "ovs", "ovs.drops", DPS_TABLE_MAIN, DPS_LABELS(drop_labels),
                        MINOR_LABELS(DPS_OVS_ACTIONS), DPS_METRICS(drop_metrics),
                        DPS_COLUMNS(drop_columns), .title = "OVS drops" },
    [DPS_OVS_FLOWS] = { "ovs", "ovs.flows", DPS_TABLE_MAIN, DPS_LABELS(flow_labels),
                        MINOR_LABELS(DPS_OVS_N_LABELS), DPS_METRICS(flow_metrics),
                        DPS_COLUMNS(flow_columns), .title = "OVS flows" },
    [DPS_OVS_TABLES] = { "ovs", "ovs.tables", 0, table_labels, 2, DPS_METRICS(table_metrics),
                         DPS_COLUMNS(table_columns), .title = "OVS tables" },
    [DPS_OVS_STAGES] = { "ovs", "ovs.stages", DPS_LABELS(table_labels), DPS_METRICS(stage_metrics),
                         .annotates = "ovs.tables" },
    [DPS_OVS_REJECTS] = { "ovs", "ovs.rejects", DPS_TABLE_MAIN, DPS_LABELS(drop_labels),
                          MINOR_LABELS(DPS_OVS_ACTIONS), DPS_METRICS(reject_metrics),
                          DPS_COLUMNS(reject_columns), .title = "OVS rejects" },
    [DPS_OVS_NOT_LOST] = { "ovs", "ovs.not_lost", 0, DPS_LABELS(drop_labels),
                           MINOR_LABELS(DPS_OVS_ACTIONS), DPS_METRICS(not_lost_metrics),
                           DPS_COLUMNS(flow_columns), .title = "OVS drops that lose nothing" },
    [DPS_OVS_METERS] = { "ovs", "ovs.meters", DPS_TABLE_IMPLICIT, DPS_LABELS(meter_labels),
                         DPS_METRICS(meter_metrics), DPS_COLUMNS(meter_columns),
                         .title = "OVS meters that have dropped" },
};
