/* The tables of the flows' half of the ovs source. */
#pragma once

#include "metric/table.h"

enum {
    DPS_OVS_DROPS,
    DPS_OVS_FLOWS,
    DPS_OVS_TABLES,
    DPS_OVS_STAGES,
    DPS_OVS_REJECTS,
    DPS_OVS_NOT_LOST,
    DPS_OVS_METERS,
    DPS_OVS_N_TABLES
};

extern const struct dps_table dps_ovs_tables[DPS_OVS_N_TABLES];

/* The labels of a flow.  A drop has those up to the actions, with its cause for the match. */
enum {
    DPS_OVS_BRIDGE,
    DPS_OVS_STAGE,
    DPS_OVS_SWITCH,
    DPS_OVS_MATCH,
    DPS_OVS_TABLE,
    DPS_OVS_PRIORITY,
    DPS_OVS_COOKIE,
    DPS_OVS_IN_PORT,
    DPS_OVS_OUT_PORT,
    DPS_OVS_ACTIONS,
    DPS_OVS_N_LABELS
};

/* The metrics of a flow, and of a drop. */
enum {
    DPS_OVS_PACKETS,
    DPS_OVS_BYTES
};

/* The metrics of an OpenFlow table. */
enum {
    DPS_OVS_LOOKUPS,
    DPS_OVS_MATCHES,
    DPS_OVS_N_FLOWS
};

/* The metrics of a meter, which has one of them. */
enum {
    DPS_OVS_RATE_PACKETS,
    DPS_OVS_RATE_BYTES
};
