/* The addresses that OVN's routers and switches serve, or have learned, besides those of ports.
 * 'ovn' may be NULL, and so may each result. */
#pragma once

#include "ovs/flow/endpoint/directory.h"

/* A NAT rule with that external address, best one that stands for a single port.  'router' is a
 * Datapath_Binding, or NULL for any. */
const struct dps_ovsdb_row *dps_find_nat(const struct dps_ovn *ovn,
                                         const struct dps_ovsdb_row *router,
                                         const struct dps_address *address);

/* The MAC with which the router behind a switch's port answers for the address of a NAT, or 0. */
uint64_t dps_nat_mac(const struct dps_ovn *ovn, const struct dps_known_port *port,
                     const struct dps_address *address);

/* The MAC that a router has for a neighbour in the switch 'datapath', or 0. */
uint64_t dps_neighbour_mac(const struct dps_port_directory *directory,
                           const struct dps_ovsdb_row *datapath, const struct dps_address *address);
