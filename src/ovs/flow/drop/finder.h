/* What the parts of dps_find_drops() share. */
#pragma once

#include "base/map.h"
#include "ovs/db/ovn.h"
#include "ovs/flow/drop/drop_list.h"
#include "ovs/flow/drop/ovn_kinds.h"
#include "ovs/flow/drop/subroutines.h"

/* An OpenFlow flow that a later step judges together with others. */
struct dps_drop_candidate {
    const struct dps_flow *flow;
    unsigned ovn_marks;
    uint32_t next_table;                  /* Where it jumps last, or DPS_NO_ID. */
    const struct dps_bridge_port *tunnel; /* As in struct dps_outcome. */
};

typedef DPS_ARRAY(struct dps_drop_candidate) dps_drop_candidates;

struct dps_drop_finder {
    struct dps_drop_list *list;
    const struct dps_dump *dump;
    const struct dps_ovn *ovn; /* This and 'is_live' are as in struct dps_drop_opts. */
    bool is_live;
    bool failed; /* Memory ran out. */

    struct dps_table_calls calls;
    dps_drop_candidates acls;       /* The flows that set a verdict. */
    dps_drop_candidates verdicts;   /* The flows that carry a verdict out. */
    dps_drop_candidates violations; /* The flows that find a violation of port security. */
    dps_drop_candidates tunnels;  /* The flows that resubmit after they have sent into a tunnel. */
    dps_drop_candidates defaults; /* ovn-controller's default flows, if they resubmit or drop. */
};

static inline void dps_drop_finder_add(struct dps_drop_finder *finder, struct dps_drop drop)
{
    finder->failed |= !dps_array_push(&finder->list->all, drop);
}

static inline uint64_t dps_add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* acl.c, openflow.c and datapath.c: each adds its drops to the list. */
void dps_find_acl_drops(struct dps_drop_finder *finder);
void dps_find_openflow_drops(struct dps_drop_finder *finder);
void dps_find_datapath_drops(struct dps_drop_finder *finder);

/* tunnel.c: takes what went into a tunnel out of the drops so far. */
void dps_split_tunnel_drops(struct dps_drop_finder *finder);

/* port_security.c: fills the violations of the list, for the drops so far. */
void dps_find_port_violations(struct dps_drop_finder *finder);
