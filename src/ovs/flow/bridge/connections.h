/* Tells which bridge a message in a log was for, by its OpenFlow connection. */
#pragma once

#include "base/intern.h"
#include "ovs/flow/bridge/boundary.h"

/* All zeros is empty. */
struct dps_connections {
    struct dps_intern names;
    DPS_ARRAY(struct dps_slice) bridges; /* By those; empty if several bridges have used one. */
};

/* Looks at the whole input, since a log may say whose a connection is only after its messages.
 * False if memory ran out.  Call dps_connections_free() even then. */
bool dps_connections_find(struct dps_connections *connections,
                          const struct dps_boundaries *boundaries);
void dps_connections_free(struct dps_connections *connections);

/* 'name' is "unix#4", "br0<->unix#4" or "unix:PATH/br0.mgmt".  Empty if the log does not tell. */
struct dps_location dps_connections_locate(const struct dps_connections *connections,
                                           struct dps_slice name);
