/* Where an OpenFlow flow goes on: the tables that its actions lead to, also through groups. */
#pragma once

#include "base/map.h"
#include "ovs/flow/model/action.h"

typedef DPS_ARRAY(struct dps_table_ref) dps_table_refs;

/* Set 'dump', and leave the rest zero.  Each thread needs its own. */
struct dps_jump_finder {
    const struct dps_dump *dump;
    struct dps_action_decoder decoder; /* Its 'failed' stands for the whole finder. */
    DPS_MAP(dps_table_refs) groups;    /* By id: the tables that a group's buckets lead to. */
};

/* 'action' is a resubmit, a goto_table, a ct or a group.  The text of 'table' is empty for a
 * resubmit to the flow's own table. */
typedef void dps_jump_visitor(void *arg, const struct dps_action *action,
                              struct dps_table_ref table);

/* Visits the jumps of a flow in the order of its actions; those of a group, once for each table. */
void dps_each_jump(struct dps_jump_finder *finder, const struct dps_flow *flow,
                   dps_jump_visitor *visit, void *arg);

void dps_jump_finder_free(struct dps_jump_finder *finder);
