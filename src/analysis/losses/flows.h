/* Lists of lost flows: how they are read from the ledger, added up and put into words. */
#pragma once

#include "analysis/ledger.h"
#include "analysis/losses/case.h"

/* The metrics of the watch whose entries dps_lost_flow_of() takes. */
#define DPS_FLOW_METRICS "drop.flow_packets", "drop.flow_largest_bytes", "drop.flow_mtu_bytes"

/* The labels of a flow, as bits, in the order of its members. */
enum {
    DPS_BY_INTERFACE = 1 << 0,
    DPS_BY_REASON = 1 << 4,
    DPS_BY_FUNCTION = 1 << 5,
    DPS_BY_PROTOCOL = 1 << 6,
    DPS_BY_SOURCE = 1 << 7,
    DPS_BY_SOURCE_PORT = 1 << 8,
    DPS_BY_DESTINATION = 1 << 9,
    DPS_BY_DESTINATION_PORT = 1 << 10,
    DPS_BY_MESSAGE = 1 << 11,
    DPS_BY_ALL = (1 << 12) - 1,

    DPS_BY_SERVICE = DPS_BY_PROTOCOL | DPS_BY_DESTINATION | DPS_BY_DESTINATION_PORT,
};

/* A flow without packets, all of whose labels are empty. */
struct dps_lost_flow dps_flow_unknown(void);

/* The texts belong to the entry. */
struct dps_lost_flow dps_lost_flow_of(const struct dps_ledger_entry *entry);

/* Whether two flows have the same values in 'labels'. */
bool dps_flows_agree(const struct dps_lost_flow *a, const struct dps_lost_flow *b, unsigned labels);

/* Adds all flows up to one, which has only the labels that they share. */
struct dps_lost_flow dps_flows_sum(const dps_lost_flows *flows);

/* Adds up the flows that agree in 'labels', and puts those with the most packets first. */
void dps_flows_group(dps_lost_flows *flows, unsigned labels);

/* Like dps_flows_group(), but for a copy of the flows.  False if memory ran out. */
bool dps_flows_grouped(const dps_lost_flows *flows, unsigned labels, dps_lost_flows *groups);

/* Whether a healthy host drops such packets for that cause. */
bool dps_flow_is_routine(const struct dps_lost_flow *flow, const struct dps_cause *cause);

/* Whether it looks like a server's answer: from a low port to an ephemeral one, or to several. */
bool dps_flow_is_reply(const struct dps_lost_flow *flow);

static inline bool dps_flow_is_tcp_stream(const struct dps_lost_flow *flow)
{
    return !strcmp(flow->protocol, "tcp") && strcmp(flow->message, "syn") != 0;
}

/* Appends "UDP", "ICMPv6" or "protocol 47", and a blank; or nothing, if that is unknown. */
void dps_flow_put_protocol(struct dps_buf *out, const char *protocol);

/* Appends "10.0.0.2:9000", "[fd00::2]:53", "10.0.0.2" or "port 9000". */
void dps_flow_put_endpoint(struct dps_buf *out, const char *address, const char *port);

/* Appends "3 UDP packets to 10.0.0.2:9000", with as much of that as is known. */
void dps_flow_put_packets(struct dps_buf *out, const struct dps_lost_flow *flow);
