/* Reads the match of a datapath flow, such as "in_port(2),eth(),ipv4(dst=10.0.0.0/8)", into the
 * terms of the OpenFlow model. */
#pragma once

#include "ovs/flow/trace/trace.h"

struct dps_datapath_match {
    struct dps_match bits; /* What every packet of the flow has.  The port is not among them. */

    /* The values before their masks.  "dump-flows -m" has those of the flow's first packet there.
     */
    struct dps_match example;

    struct dps_slice in_port; /* The datapath's name or number for it. */
    struct dps_slice unread;  /* The first key that was not understood, or empty. */
    bool is_tunnelled;
};

/* 'config' tells the fields of Geneve options.  Without one, only OVN's own option is known. */
void dps_read_datapath_match(struct dps_datapath_match *match, struct dps_slice text,
                             const struct dps_bridge_config *config);

/* Removes the terms of the slots from 'first' on and before 'end'. */
void dps_match_forget(struct dps_match *match, enum dps_slot first, enum dps_slot end);

/* Makes the packet that stands for all those of a flow: what the match leaves open is unknown. */
void dps_packet_of_match(struct dps_packet *packet, const struct dps_datapath_match *match,
                         const struct dps_bridge_config *config);
