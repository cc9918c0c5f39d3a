/* What a dump of datapath flows tells of interfaces, for an input that does not list its ports. */
#pragma once

#include "ovs/db/ovn.h"
#include "ovs/flow/model/switch.h"

/* Adds the ports that the flows come from or plainly output to.  False if memory ran out. */
bool dps_list_interfaces(struct dps_intern *names, const struct dps_dump *dump);

/* In bridges without a list of ports, names the ports at which OVN takes in a logical port's
 * packets, if 'names' has an interface that is called after that logical port. */
int dps_name_ports_by_ovn(struct dps_switch *model, const struct dps_intern *names,
                          const struct dps_ovn *ovn, struct dps_error *err);

/* Whether 'port' has its name from that function. */
bool dps_is_named_by_ovn(const struct dps_bridge *bridge, const struct dps_bridge_port *port);
