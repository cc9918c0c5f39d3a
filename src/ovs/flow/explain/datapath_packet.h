/* A packet to be traced that is written in the syntax of the datapath, as ofproto/trace takes it.
 */
#pragma once

#include "ovs/flow/trace/trace.h"

/* Whether a packet is written as for the datapath, with "in_port(2)" and not "in_port=2". */
bool dps_is_datapath_packet(struct dps_slice text);

/* dps_read_packet() for such a text.  As in ofproto/trace, what it leaves out is 0, and masks are
 * ignored.  Returns -EINVAL for text that is at fault. */
int dps_read_datapath_packet(struct dps_trace_query *query, struct dps_switch *model,
                             struct dps_slice text, struct dps_error *err);
