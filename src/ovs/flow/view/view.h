/* The views of flows.  Each writes the selected flows of all dumps, which are of one kind. */
#pragma once

#include "ovs/flow/analysis/owners.h"
#include "ovs/flow/drop/words.h"
#include "ovs/flow/filter/filter.h"
#include "ovs/flow/style/file.h"
#include "render/output.h"

struct dps_flow_view {
    const struct dps_dump *dumps;
    size_t n_dumps;
    enum dps_flow_kind kind; /* DPS_NO_KIND only if there is nothing at all. */
    bool filtered;
    bool is_in_pairs;          /* For diff: each bridge has its older dump and then its newer. */
    const struct dps_ovn *ovn; /* NULL without OVN's databases. */

    /* These have an element for each dump. */
    const struct dps_owners *owners;   /* NULL without 'ovn', and for a datapath. */
    const struct dps_drop_list *drops; /* Only in the views that show drops. */

    struct dps_filter *highlight;  /* May be NULL. */
    const struct dps_theme *theme; /* NULL for plain text. */
    int width;                     /* Of the terminal, or 0. */
    dps_warner *warn;

    bool heat_map, show_flows, by_cookie;
    bool ignore_cookie, show_possible, as_svg, shows_all;
};

typedef int dps_flow_writer(const struct dps_flow_view *view, struct dps_output *out,
                            struct dps_error *err);

dps_flow_writer dps_write_flow_summary, dps_write_flow_summary_json, dps_write_flow_json,
    dps_write_flow_console, dps_write_flow_logic, dps_write_flow_cookies, dps_write_flow_tree,
    dps_write_flow_page;

/* These need the dumps of a single input.  For check, they must be of OpenFlow flows. */
dps_flow_writer dps_write_flow_graph, dps_write_flow_graph_json, dps_write_flow_graph_page,
    dps_write_flow_drops, dps_write_flow_drops_json, dps_write_flow_check,
    dps_write_flow_check_json, dps_write_flow_owners, dps_write_flow_owners_json;

/* These need the dumps in pairs, each the older first. */
dps_flow_writer dps_write_flow_diff, dps_write_flow_diff_json;

/* Returns the OVN records that own the flows of 'dump', or NULL if the view has none. */
static inline const struct dps_owners *dps_owners_of(const struct dps_flow_view *view,
                                                     const struct dps_dump *dump)
{
    return view->owners ? &view->owners[dump - view->dumps] : NULL;
}

/* What to call the bridge of a dump, or of the pair that starts with it.  NULL if no input has
 * several bridges. */
static inline const char *dps_view_label(const struct dps_flow_view *view, size_t index)
{
    const struct dps_dump *dump = &view->dumps[index];
    return (view->is_in_pairs ? dump[1].label : NULL) ?: dump->label;
}

/* A view of just one of the dumps. */
static inline struct dps_flow_view dps_view_of_dump(const struct dps_flow_view *view,
                                                    const struct dps_dump *dump)
{
    struct dps_flow_view alone = *view;
    alone.dumps = dump;
    alone.n_dumps = 1;
    alone.owners = dps_owners_of(view, dump);
    alone.drops = &view->drops[dump - view->dumps];
    return alone;
}

static inline struct dps_drop_context dps_drop_context_of(const struct dps_flow_view *view,
                                                          const struct dps_dump *dump)
{
    const struct dps_owners *owners = dps_owners_of(view, dump);
    return (struct dps_drop_context){ dump, &view->drops[dump - view->dumps],
                                      owners ? owners->ovn : view->ovn };
}

/* A number for a flow that no other in the view has. */
static inline size_t dps_flow_serial(const struct dps_flow_view *view, const struct dps_dump *dump,
                                     const struct dps_flow *flow)
{
    return dump->n_flows_before + (size_t)(flow - dump->flows.at);
}
