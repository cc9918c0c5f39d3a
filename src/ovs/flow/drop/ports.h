/* Ties the flows of a bridge to its ports. */
#pragma once

#include "ovs/flow/bridge/config.h"
#include "ovs/flow/drop/ovn_flows.h"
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

/* ports.c.  The name of an OVN port with these tunnel keys, as the bridge's own ports tell it, or
 * NULL. */
const char *dps_interface_of(const struct dps_dump *dump, uint64_t datapath, uint64_t key);

/* The port whose packets 'flow' hands to OVN, with the keys that it gives them; or NULL.  It clears
 * the decoder's arena. */
const struct dps_bridge_port *dps_ovn_entry_port(const struct dps_dump *dump,
                                                 const struct dps_flow *flow,
                                                 struct dps_action_decoder *decoder,
                                                 struct dps_ovn_match *keys);
