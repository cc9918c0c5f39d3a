/* The tables of the route source. */
#pragma once

#include "metric/table.h"

enum {
    DPS_ROUTE_ADDRESSES,
    DPS_ROUTE_NEIGHBOURS,
    DPS_ROUTE_LOOKUPS,
    DPS_ROUTE_MAIN_TABLES,
    DPS_ROUTE_LINKS,
    DPS_ROUTE_REJECTS,
    DPS_ROUTE_NEIGHBOUR_TABLES, /* The only one whose rows belong to no namespace. */
    DPS_ROUTE_N_TABLES
};

enum {
    DPS_NEIGHBOUR_STATE,
    DPS_NEIGHBOUR_PROBES,
    DPS_NEIGHBOUR_WAITING_NS,
    DPS_NEIGHBOUR_FAILED_NS,
    DPS_NEIGHBOUR_CARRIER,
};

enum {
    DPS_NEIGHBOUR_OVERFLOWS,
    DPS_NEIGHBOUR_ENTRIES,
    DPS_NEIGHBOUR_LIMIT
};
enum {
    DPS_ROUTE_LINK_MTU,
    DPS_ROUTE_PEER_MTU
};

extern const struct dps_table dps_route_tables[DPS_ROUTE_N_TABLES];
