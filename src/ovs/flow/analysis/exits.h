/* Where the actions of a datapath flow send its packets.  Whether they are lost is not decided
 * here, but by drop/drop.h. */
#pragma once

#include "ovs/flow/parse/dissect.h"

enum dps_exit_kind {
    DPS_EXIT_RECIRC, /* Its name is the recirculation id. */
    DPS_EXIT_PORT,
    DPS_EXIT_BOND,
    DPS_EXIT_TUNNEL,    /* Its name is the remote address. */
    DPS_EXIT_DECAP,     /* The inner packet comes in anew, at the tunnel port of that name. */
    DPS_EXIT_USERSPACE, /* Its name is the reason. */
};

struct dps_flow_exit {
    enum dps_exit_kind kind;
    struct dps_slice name; /* In the flow's text. */

    /* A sample, a meter or a test decides for each packet, and no counter says how many took it. */
    bool is_conditional;
};

typedef DPS_ARRAY(struct dps_flow_exit) dps_exits;

/* Replaces 'exits' with those of the dissector's flow, one for each copy of a packet. */
void dps_exits_read(dps_exits *exits, struct dps_dissector *dissector);

/* "controller", "sFlow", "slow_path(action)" and so on, for a userspace(). */
struct dps_slice dps_upcall_reason(const struct dps_value *action);
