/* Ties the flows of a bridge to its ports. */
#pragma once

#include "ovs/flow/bridge/config.h"
#include "ovs/flow/model/match.h"

/* The port whose number an OpenFlow flow matches as its in_port, or NULL. */
static inline const struct dps_bridge_port *dps_flow_in_port(const struct dps_bridge_config *config,
                                                             const struct dps_flow *flow)
{
    struct dps_match match;
    dps_match_read(&match, flow, NULL, NULL);
    struct dps_match_term term = dps_match_get(&match, DPS_SLOT_IN_PORT);
    return term.mask ? dps_find_port(config, term.value) : NULL;
}

static inline bool dps_flow_matches_vlan(const struct dps_flow *flow)
{
    struct dps_match match;
    dps_match_read(&match, flow, NULL, NULL);
    return dps_match_get(&match, DPS_SLOT_VLAN_TCI).value;
}
