/* Groups the OpenFlow flows that do the same thing to different values. */
#pragma once

#include "ovs/flow/analysis/groups.h"

/* The groups come out by table, and within it by falling priority. */
int dps_logic_group(struct dps_groups *groups, const dps_flow_list *flows, bool by_cookie,
                    struct dps_error *err);

/* Receives a group's description piece by piece.  'item' is what a piece stands for, or NULL for
 * punctuation; 'whole' says that it is all of the item's text. */
typedef void dps_shape_sink(void *arg, struct dps_slice piece, struct dps_flow_item *item,
                            bool whole);

/* These describe the shape of the dissector's flow: its fields and actions without their values.
 * Flows are in one group if they have the same shape, so no two groups look alike. */
void dps_shape_match(struct dps_dissector *dissector, dps_shape_sink *sink, void *arg);
void dps_shape_actions(struct dps_dissector *dissector, dps_shape_sink *sink, void *arg);
