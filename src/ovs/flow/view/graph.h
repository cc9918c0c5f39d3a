/* The graph view: graph_paths.c and graph_tables.c make DOT, and graph.c writes or draws that. */
#pragma once

#include "ovs/flow/view/view.h"

/* Draws the view's only dump.  Unless 'targets' is NULL, the graph has links into the page, and
 * 'targets' gets the markup that they lead to. */
int dps_put_path_graph(const struct dps_flow_view *view, struct dps_buf *out,
                       struct dps_buf *targets, struct dps_error *err);

/* With 'linked', each table leads to its fold on the page. */
int dps_put_table_graph(const struct dps_flow_view *view, struct dps_buf *out, bool linked,
                        struct dps_error *err);

/* The attributes of a node that says that there are no flows.  An empty graph would be blank. */
static inline const char *dps_dot_no_flows(const struct dps_flow_view *view)
{
    return view->filtered ? "[shape=plaintext style=solid label=\"The filter keeps no flow\"]"
                          : "[shape=plaintext style=solid label=\"No flows\"]";
}

/* The layout of a datapath's graph leaves no room for another, so each datapath has its own. */
static inline bool dps_has_several_graphs(const struct dps_flow_view *view)
{
    return view->kind == DPS_DATAPATH && view->n_dumps > 1;
}

/* Appends an <svg> element, and for a page what its links need. */
int dps_draw_graph(const struct dps_flow_view *view, bool for_page, struct dps_buf *out,
                   struct dps_error *err);
