/* Packets as text, in the syntax that ofproto/trace takes and prints. */
#pragma once

#include "ovs/flow/trace/trace.h"

/* Fills the packet and the bridge of 'query'.  If that has a bridge already, the packet enters
 * there.  Returns -EINVAL for text that is at fault. */
int dps_read_packet(struct dps_trace_query *query, struct dps_switch *model, struct dps_slice text,
                    struct dps_error *err);

/* Reads "est", "trk,est" or "+trk+est".  "trk" is implied. */
int dps_read_ct_state(struct dps_slice text, uint64_t *state, struct dps_error *err);

/* Appends the packet's protocol, and those of its fields that are not 0. */
void dps_put_packet(struct dps_buf *out, const struct dps_bridge *bridge,
                    const struct dps_packet *packet);

/* Appends FIELD=VALUE. */
void dps_put_packet_field(struct dps_buf *out, const struct dps_bridge *bridge,
                          struct dps_subfield field, const struct dps_masked *bits);

/* Calls 'visit' for each field of 'after' that differs from 'before', with its new value. */
void dps_packet_each_change(const struct dps_packet *before, const struct dps_packet *after,
                            void (*visit)(void *arg, struct dps_subfield field,
                                          const struct dps_masked *bits),
                            void *arg);
