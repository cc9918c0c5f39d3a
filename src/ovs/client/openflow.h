/* Asks a bridge for its statistics, in OpenFlow 1.0 and 1.3 to 1.5.  It sends nothing else.
 * Matches and actions stay bytes, which flow_text.h turns into text. */
#pragma once

#include "ovs/client/statistics.h"
#include "ovs/client/vswitchd.h"

/* A counter that the switch does not keep. */
#define DPS_OF_UNKNOWN UINT64_MAX

struct dps_openflow {
    struct dps_stream stream;
    uint8_t version;
};

/* In this order: rx and tx packets, rx and tx bytes, rx and tx drops, rx and tx errors. */
#define DPS_OF_N_PORT_COUNTERS 8

struct dps_of_port {
    uint32_t number; /* As ovs-appctl gives it: the bridge's own port is 65534. */
    uint64_t counters[DPS_OF_N_PORT_COUNTERS];
};

struct dps_of_table {
    uint8_t number;
    uint64_t n_flows, lookups, matches;
};

/* Its slices lie within 'entry'. */
struct dps_of_flow {
    uint8_t version, table;
    uint16_t priority;
    uint64_t cookie, packets, bytes;
    uint64_t age;       /* Seconds in the upper half, nanoseconds in the lower. */
    bool resets_counts; /* The flow did not inherit the counters of one that it replaced. */
    struct dps_slice entry, match, actions;
};

/* A meter, with the lowest of its bands that drop. */
struct dps_of_meter {
    uint32_t id;
    bool counts_packets; /* Otherwise it counts kilobits. */
    uint32_t rate;       /* 0 if it has none. */
};

typedef DPS_ARRAY(struct dps_of_meter) dps_of_meters;
typedef DPS_ARRAY(struct dps_of_port) dps_of_ports;
typedef DPS_ARRAY(struct dps_of_table) dps_of_tables;

/* Call dps_openflow_close() even after a failure. */
int dps_openflow_open(struct dps_openflow *of, const struct dps_vswitchd *vswitchd,
                      const char *bridge, struct dps_error *err);
void dps_openflow_close(struct dps_openflow *of);

/* These replace the contents of their list. */
int dps_openflow_ports(struct dps_openflow *of, dps_of_ports *ports, struct dps_error *err);
int dps_openflow_tables(struct dps_openflow *of, dps_of_tables *tables, struct dps_error *err);

/* Appends to 'entries' those flows of 'tables' that have counted a packet. */
int dps_openflow_hit_flows(struct dps_openflow *of, const dps_of_tables *tables,
                           struct dps_buf *entries, struct dps_error *err);

/* Appends the meters that have dropped and the groups without a bucket; none in OpenFlow 1.0. */
int dps_openflow_meters_and_groups(struct dps_openflow *of,
                                   struct dps_switch_statistics *statistics, struct dps_error *err);

/* Replaces the contents of 'meters'.  It needs OpenFlow 1.3 or later. */
int dps_openflow_meter_rates(struct dps_openflow *of, dps_of_meters *meters, struct dps_error *err);

/* The packets that missed in any table and went to a controller, as they do for one that speaks
 * OpenFlow 1.2 or older. */
int dps_openflow_misses_to_controller(struct dps_openflow *of, uint64_t *packets,
                                      struct dps_error *err);

/* Takes the first flow off what dps_openflow_hit_flows() gave.  False at their end, or if it is
 * malformed. */
bool dps_of_flow_next(struct dps_slice *entries, uint8_t version, struct dps_of_flow *flow);

/* Appends a reply that holds just this flow, with another cookie. */
void dps_of_flow_put_reply(const struct dps_of_flow *flow, uint64_t cookie, struct dps_buf *out);
