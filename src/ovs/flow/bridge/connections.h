/* Tells which bridge a message in a log was for, by its OpenFlow connection. */
#pragma once

#include "base/map.h"
#include "ovs/flow/bridge/boundary.h"

/* From the name of a connection to its bridge, which is empty if several bridges have used it. */
typedef DPS_MAP(struct dps_slice) dps_connections;

/* Looks at the whole input, since a log may say whose a connection is only after its messages.
 * False if memory ran out.  Call dps_map_free() even then. */
bool dps_connections_find(dps_connections *connections, const dps_boundaries *boundaries);

/* 'name' is "unix#4", "br0<->unix#4" or "unix:PATH/br0.mgmt".  Empty if the log does not tell. */
struct dps_location dps_connections_locate(const dps_connections *connections,
                                           struct dps_slice name);
