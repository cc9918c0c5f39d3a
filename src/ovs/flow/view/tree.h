/* Lays the paths through the datapath out as an outline, in which each node is expanded once.
 * Nodes have odd depths.  Below one are its blocks: their flows, and then their actions. */
#pragma once

#include "ovs/flow/analysis/recirc.h"
#include "ovs/flow/view/outline.h"

/* The detail of a node's row. */
enum dps_node_mark {
    DPS_EXPANDED,
    DPS_ORPHAN,    /* Expanded, though no path leads to it. */
    DPS_CONTINUED, /* Expanded at the top, because its place in the tree is too deep. */

    DPS_FIRST_REFERENCE, /* From here on, the row only refers to the node. */
    DPS_SHOWN_ABOVE = DPS_FIRST_REFERENCE,
    DPS_SHOWN_BELOW,
    DPS_CYCLE,
    DPS_MISSING,
};

/* The objects of these rows are a recirculation node, a flow and a block. */
dps_row_painter dps_paint_node_row, dps_paint_match_row, dps_paint_actions_row;

/* Called with an outline whose context is the struct dps_recirc that its rows are of. */
typedef int dps_tree_writer(void *arg, struct dps_outline *outline, struct dps_slice thread,
                            struct dps_error *err);

/* Calls 'write' for each thread of the outline's dump, or once for all if they are 'merged'. */
int dps_tree_each(struct dps_outline *outline, bool merged, dps_tree_writer *write, void *arg,
                  struct dps_error *err);
