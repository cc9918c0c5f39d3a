/* The ovs source: the counters of datapaths (datapaths.c) and ports.  They are cheap to ask for,
 * so they keep their pace when the flows (flows.c) have to slow down. */
#include <stdio.h>

#include "ovs/client/openflow.h"
#include "ovs/db/ovn_load.h"
#include "source/common/reread.h"
#include "source/options.h"
#include "source/ovs/datapaths.h"
#include "source/ovs/flows.h"
#include "source/ovs/ingress.h"

static const struct dps_column datapath_columns[] = {
    /* A datapath without hits is not idle if tc has all its flows, or if it may install none. */
    { "HIT+MISS+RX", DPS_BIT(DPS_DP_HITS) | DPS_BIT(DPS_DP_MISSES) | DPS_BIT(DPS_DP_RX_PACKETS),
      .flags = DPS_COLUMN_RANK_ONLY },
    { "HITS", DPS_BIT(DPS_DP_HITS) },
    { "MISSES", DPS_BIT(DPS_DP_MISSES) },
    { "LOST", DPS_BIT(DPS_DP_LOST), .flags = DPS_COLUMN_ALERT },
    { "FLOWS", DPS_BIT(DPS_DP_FLOWS) },
    /* Short of a dump of every flow, nothing tells which of the offloaded ones a NIC has. */
    { "HW OR TC", DPS_BIT(DPS_DP_OFFLOADED), DPS_BIT(DPS_DP_FLOWS) },
    { "MASKS", DPS_BIT(DPS_DP_MASKS) },
    { "RX PKT", DPS_BIT(DPS_DP_RX_PACKETS), .title = "packets received" },
};

/* A port's counters, in OpenFlow's order. */
enum {
    RX_PACKETS,
    TX_PACKETS,
    RX_BYTES,
    TX_BYTES,
    RX_DROPPED,
    TX_DROPPED,
    RX_ERRORS,
    TX_ERRORS
};

static const struct dps_metric port_metrics[DPS_OF_N_PORT_COUNTERS] = {
    { "ovs.port_rx_packets", DPS_COUNTER, "packets", "Packets that entered the switch here" },
    { "ovs.port_tx_packets", DPS_COUNTER, "packets", "Packets that left the switch here" },
    { "ovs.port_rx_bytes", DPS_COUNTER, "bytes", "Bytes that entered the switch here" },
    { "ovs.port_tx_bytes", DPS_COUNTER, "bytes", "Bytes that left the switch here" },
    { "ovs.port_rx_dropped", DPS_COUNTER, "packets",
      "Packets that the port dropped on their way in", DPS_LOSS("interface") },
    { "ovs.port_tx_dropped", DPS_COUNTER, "packets", "Packets that it dropped on their way out",
      DPS_LOSS("interface") },
    { "ovs.port_rx_errors", DPS_COUNTER, "packets", "Errors in receiving",
      DPS_LOSS("link_errors") },
    { "ovs.port_tx_errors", DPS_COUNTER, "packets", "Errors in sending", DPS_LOSS("link_errors") },
};

static const struct dps_column port_columns[] = {
    { "RX+TX", DPS_BIT(RX_BYTES) | DPS_BIT(TX_BYTES), .flags = DPS_COLUMN_RANK_ONLY },
    { "RX", DPS_BIT(RX_BYTES), .title = "received" },
    { "TX", DPS_BIT(TX_BYTES), .title = "sent" },
    { "RX PKT", DPS_BIT(RX_PACKETS), .title = "packets received" },
    { "TX PKT", DPS_BIT(TX_PACKETS), .title = "packets sent" },
    { "DROPS", DPS_BIT(RX_DROPPED) | DPS_BIT(TX_DROPPED), .flags = DPS_COLUMN_ALERT },
    { "ERRORS", DPS_BIT(RX_ERRORS) | DPS_BIT(TX_ERRORS), .flags = DPS_COLUMN_ALERT },
};

static const char *const datapath_labels[] = { "datapath" };
static const char *const port_labels[] = { "bridge", "port", "ofport" };

static const struct dps_table tables[] = {
    { "ovs", "ovs.datapaths", DPS_TABLE_MAIN, DPS_LABELS(datapath_labels),
      DPS_METRICS(dps_datapath_metrics), DPS_COLUMNS(datapath_columns), .title = "OVS datapaths" },
    { "ovs", "ovs.ports", 0, DPS_LABELS(port_labels), DPS_BIT(2), DPS_METRICS(port_metrics),
      DPS_COLUMNS(port_columns), .title = "OVS ports" },
};

struct counters {
    struct dps_datapaths datapaths;
    struct dps_keyed *ports;
    struct dps_ingress ingress; /* Of the kernel's datapath. */
    struct dps_vswitchd vswitchd;
    struct dps_reread reread;
    bool is_silent;        /* In this visit. */
    struct dps_buf layout; /* The reply to dpif/show. */

    /* Of the bridge that is being read. */
    bool is_in_kernel;
    dps_of_ports of_ports; /* By number. */
};

static int read_datapath(struct counters *counters, char *line, struct dps_error *err)
{
    char *totals = strstr(line, ": hit:");
    if (!totals || !memchr(line, '@', (size_t)(totals - line)))
        return 0;
    *totals = '\0';
    int rc = dps_datapaths_read(&counters->datapaths, line, totals + 1, err);
    counters->is_in_kernel = counters->datapaths.in_kernel == line;
    return rc;
}

static int compare_ports(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_of_port *)a)->number,
                       ((const struct dps_of_port *)b)->number);
}

static int read_bridge(struct counters *counters, const char *name, struct dps_error *err)
{
    struct dps_openflow of;
    counters->of_ports.n = 0;
    int rc = dps_openflow_open(&of, &counters->vswitchd, name, err)
                 ?: dps_openflow_ports(&of, &counters->of_ports, err);
    dps_openflow_close(&of);
    dps_array_sort(&counters->of_ports, compare_ports);
    counters->ingress.is_incomplete |= rc && counters->is_in_kernel;
    if (rc)
        dps_error_prefix(err, name);
    return rc;
}

/* "NAME OFPORT/DPPORT: (TYPE...)", where the name may have blanks.  Ends the name, and returns the
 * OFPORT or 0.  A patch port has "none" for its DPPORT. */
static uint32_t split_port(char *line, bool *is_in_datapath)
{
    for (char *blank = line; (blank = strchr(blank, ' ')); blank++) {
        const char *at = blank + 1;
        uint64_t number;
        if (dps_is_digit(*at) && dps_scan_u64(&at, &number) && *at == '/' &&
            !strncmp(at + 1 + strspn(at + 1, "0123456789none"), ": (", 3)) {
            *blank = '\0';
            *is_in_datapath = dps_is_digit(at[1]);
            return (uint32_t)number;
        }
    }
    return 0;
}

static void read_port(struct counters *counters, const char *bridge, char *line)
{
    bool is_in_datapath = false;
    struct dps_of_port wanted = { split_port(line, &is_in_datapath) };
    const struct dps_of_port *port =
        counters->of_ports.n ? bsearch(&wanted, counters->of_ports.at, counters->of_ports.n,
                                       sizeof wanted, compare_ports)
                             : NULL;
    char number[12];
    snprintf(number, sizeof number, "%u", wanted.number);
    const char *labels[] = { bridge, line, number };
    struct dps_values *values = NULL;
    for (size_t i = 0; port && i < DPS_OF_N_PORT_COUNTERS; i++) {
        if (port->counters[i] != DPS_OF_UNKNOWN &&
            (values = values ?: dps_keyed_values(counters->ports, labels, 0)))
            dps_values_set(values, i, port->counters[i]);
    }
    if (counters->is_in_kernel && is_in_datapath && values && dps_values_has(values, RX_PACKETS))
        dps_ingress_add(&counters->ingress, line, values->raw[RX_PACKETS]);
}

/* dpif/show indents bridges below their datapath, and ports below their bridge.  Names come as
 * they are, so a line may be none of these. */
static int read_layout(struct counters *counters, struct dps_error *err)
{
    const char *bridge = "";
    int rc = 0;
    size_t n_parts = 0; /* Datapaths and bridges, each of which costs a question. */
    char *rest = counters->layout.data;
    for (char *line; !dps_vswitchd_is_over(rc) && (line = strsep(&rest, "\n"));) {
        if (n_parts > DPS_MOST_BRIDGES)
            return dps_vswitchd_too_many(err);
        size_t indent = strspn(line, " "), len = strlen(line);
        if (!indent) {
            n_parts++;
            rc = read_datapath(counters, line, err) ?: rc;
        } else if (indent >= 2 && line[len - 1] == ':') {
            line[len - 1] = '\0';
            bridge = line + 2;
            n_parts++;
            rc = read_bridge(counters, bridge, err) ?: rc;
        } else if (indent >= 4) {
            read_port(counters, bridge, line + 4);
        }
    }
    return rc;
}

/* The hits of the kernel's datapath leave out what tc handles, but its ports count all. */
static void finish_ingress(struct counters *counters, int rc)
{
    struct dps_datapaths *datapaths = &counters->datapaths;
    counters->ingress.is_incomplete |=
        !datapaths->in_kernel || dps_vswitchd_is_over(rc) || rc == -E2BIG;
    if (dps_ingress_finish(&counters->ingress))
        dps_keyed_set(datapaths->rows, &datapaths->in_kernel, DPS_DP_RX_PACKETS,
                      counters->ingress.packets);
}

static int read_all(void *state, struct dps_error *err)
{
    struct counters *counters = state;
    struct dps_vswitchd *vswitchd = &counters->vswitchd;
    if (counters->is_silent)
        return -ETIMEDOUT;
    int rc = dps_vswitchd_ask(vswitchd, "dpif/show", NULL, &counters->layout, err);
    rc = rc ?: dps_datapaths_begin(&counters->datapaths, err);
    if (!rc) {
        counters->is_in_kernel = false;
        rc = read_layout(counters, err);
        finish_ingress(counters, rc);
        if (!dps_vswitchd_is_over(rc))
            rc = dps_datapaths_end(&counters->datapaths, err) ?: rc;
    }
    counters->is_silent = rc == -ETIMEDOUT;
    return rc;
}

static int counters_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct counters *counters = state;
    struct dps_vswitchd *vswitchd = &counters->vswitchd;
    counters->is_silent = false;
    int rc = dps_vswitchd_visit(vswitchd, sample->is_last, err)
                 ?: dps_reread_read(&counters->reread, counters, sample, err);
    rc = dps_vswitchd_leave(vswitchd, rc, &sample->cost_ns, err);
    /* A series that outlasts a gap keeps the packets of that gap. */
    if (rc != -ETIMEDOUT && rc != -ENODEV) {
        rc = dps_keyed_sweep(counters->datapaths.rows, err) ?: rc;
        rc = dps_keyed_sweep(counters->ports, err) ?: rc;
    }
    return rc;
}

static int counters_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                         struct dps_error *err)
{
    struct counters *counters = state;
    counters->datapaths.rows = &sample->keyed[0];
    counters->datapaths.vswitchd = &counters->vswitchd;
    counters->ports = &sample->keyed[1];
    counters->reread = (struct dps_reread){ DPS_COUNT(tables), read_all };
    int rc = dps_vswitchd_visit(&counters->vswitchd, false, err)
                 ?: dps_datapaths_identify(&counters->datapaths, err);
    return dps_vswitchd_leave(&counters->vswitchd, rc, &sample->cost_ns, err);
}

static void counters_close(void *state)
{
    struct counters *counters = state;
    dps_datapaths_free(&counters->datapaths);
    dps_ingress_free(&counters->ingress);
    dps_vswitchd_close(&counters->vswitchd);
    dps_buf_free(&counters->layout);
    dps_array_free(&counters->of_ports);
}

static bool counters_wanted(const struct dps_source_opts *opts)
{
    const struct dps_ovn_places *places = dps_source_own_opts(opts, "ovs");
    return places->south || places->north;
}

/* A switch that we may not ask is present too, so that the user hears why it was left out. */
static bool switch_is_present(void)
{
    struct dps_vswitchd vswitchd = { 0 };
    struct dps_error err;
    int rc = dps_vswitchd_visit(&vswitchd, false, &err);
    dps_stream_close(&vswitchd.control);
    return rc != -ENODEV;
}

#define FIELD(name) offsetof(struct dps_ovn_places, name)

static const struct dps_option options[] = {
    { 0, "ovnsb-db", "DB", dps_set_text_or_none, FIELD(south),
      "OVN's names for ovs: a file, unix:, tcp: or ssl:", .input = "the Southbound database",
      .variable = "OVN_SB_DB" },
    { 0, "ovnnb-db", "DB", dps_set_text_or_none, FIELD(north), "the same for the Northbound",
      .input = "the Northbound database", .variable = "OVN_NB_DB" },
    { 0, "private-key", "FILE", dps_set_text, FIELD(keys.private_key),
      "for ssl:, with --certificate and --ca-cert", .input = "a private key" },
    { 0, "certificate", "FILE", dps_set_text, FIELD(keys.certificate), .input = "a certificate" },
    { 0, "ca-cert", "FILE", dps_set_text, FIELD(keys.ca_cert), .input = "the CA's certificate" },
};

const struct dps_source_class dps_ovs_source = {
    .name = "ovs",
    .help = "flows, drops, ports and datapaths of Open vSwitch; costs it up to 5% of a core",
    .for_diagnosis = true,
    .is_present = switch_is_present,
    DPS_TABLES(tables),
    .slow_period_ns = 100 * DPS_MS,
    .rest_factor = 99, /* 1% of a core; the flows have 3.3%. */
    .companion = &dps_ovs_flows,
    DPS_OPTIONS(options, struct dps_ovn_places),
    .wanted = counters_wanted,
    .state_size = sizeof(struct counters),
    .open = counters_open,
    .read = counters_read,
    .close = counters_close,
};
