/* Ties the ports of a datapath to those of its bridges.  A dump calls a port by the interface's
 * name or by the datapath's own number, and all tunnels of one type share one port. */
#pragma once

#include "ovs/flow/explain/datapath_match.h"

enum dps_sameness {
    DPS_NOT_SAME,
    DPS_MAYBE_SAME, /* The input does not tell. */
    DPS_SAME,
};

/* Whether the datapath's port 'text' is the port 'number' of the bridge. */
enum dps_sameness dps_compare_port(struct dps_slice text, const struct dps_bridge *bridge,
                                   uint64_t number);

/* The port of a bridge that 'text' stands for; of tunnels, any one.  NULL if the input does not
 * tell, and else it sets '*bridgep'. */
const struct dps_bridge_port *dps_find_datapath_port(const struct dps_switch *model,
                                                     struct dps_slice text,
                                                     struct dps_bridge **bridgep);

/* The same for the port at which the packets of a match arrive, and of tunnels the right one. */
const struct dps_bridge_port *dps_find_entry_port(struct dps_switch *model,
                                                  const struct dps_datapath_match *match,
                                                  struct dps_bridge **bridgep);

/* Whether 'text' is the port that the tunnels of some type share. */
bool dps_is_tunnel_port(const struct dps_switch *model, struct dps_slice text);

/* Whether 'port' is one of those tunnels, and not the port that they share. */
bool dps_is_bridge_tunnel(const struct dps_bridge_port *port);

/* Appends the interface's name, or else "datapath port 3". */
void dps_put_datapath_port(struct dps_buf *out, const struct dps_switch *model,
                           struct dps_slice text);
