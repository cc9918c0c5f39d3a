/* In table 0, ovn-controller gives the packets of each interface their datapath and logical port.
 */
#include "ovs/flow/drop/ports.h"

const struct dps_bridge_port *dps_ovn_entry_port(const struct dps_dump *dump,
                                                 const struct dps_flow *flow,
                                                 struct dps_action_decoder *decoder,
                                                 struct dps_ovn_match *keys)
{
    const struct dps_bridge_port *port = flow->table ? NULL : dps_flow_in_port(&dump->config, flow);
    /* The containers within a VM share its interface, each with a VLAN and a port of its own. */
    if (!port || dps_flow_matches_vlan(flow))
        return NULL;
    dps_arena_clear(&decoder->arena);
    *keys = dps_ovn_keys_written(dps_decode_actions(decoder, flow));
    return port;
}

const char *dps_interface_of(const struct dps_dump *dump, uint64_t datapath, uint64_t key)
{
    struct dps_action_decoder decoder = { 0 };
    const char *name = NULL;
    for (size_t i = 0;
         !name && dump->config.ports.n && i < dump->flows.n && !dump->flows.at[i].table; i++) {
        struct dps_ovn_match keys;
        const struct dps_bridge_port *port =
            dps_ovn_entry_port(dump, &dump->flows.at[i], &decoder, &keys);
        if (port && keys.datapath == datapath && keys.in_port == key)
            name = port->logical_port ?: port->name;
    }
    dps_action_decoder_free(&decoder);
    return name;
}
