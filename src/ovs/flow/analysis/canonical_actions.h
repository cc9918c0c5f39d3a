/* Actions in canonical form, whichever version of OpenFlow they were dumped in. */
#pragma once

#include "ovs/flow/analysis/match_key.h"
#include "ovs/flow/model/action.h"

/* How actions refer to ports and tables.  A name and a number may mean the same one. */
enum dps_references {
    DPS_NAMED_PORT = 1,
    DPS_NAMED_TABLE = 2,
    DPS_NUMBERED_PORT = 4,
    DPS_NUMBERED_TABLE = 8,
};

/* Appends bytes that are the same for flows that have the same actions, and returns the enum
 * dps_references of those.  Datapath actions have only one form, and stay as they are.  The flow's
 * unknown keys count as actions here, so that diff shows a change in them as a changed flow. */
unsigned dps_put_actions_key(struct dps_dissector *dissector, const struct dps_port_reader *ports,
                             struct dps_buf *key);

/* Like dps_put_actions_key(), but unknown keys, notes and the order of consecutive outputs make no
 * difference. */
unsigned dps_put_effect_key(const struct dps_flow *flow, struct dps_actions actions,
                            struct dps_buf *key);

/* Whether actions with different keys could yet be the same, because one flow names a port or a
 * table and the other numbers one. */
static inline bool dps_references_may_agree(unsigned a, unsigned b)
{
    return (a & b >> 2) || (b & a >> 2);
}

/* Whether flows with the same text of actions may have different keys: what a change of the VLAN
 * does depends on whether the flow matches a tag. */
static inline bool dps_actions_depend_on_match(const struct dps_flow *flow)
{
    return dps_slice_find(dps_flow_actions(flow), "_vlan_");
}
