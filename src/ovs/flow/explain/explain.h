/* Takes a datapath flow back to the OpenFlow rules that made it: traces the packets of its match,
 * through the flows that lead to it, and compares the outcome with its actions. */
#pragma once

#include "ovs/db/ovn.h"
#include "ovs/flow/explain/compare.h"

/* It holds until the next flow is explained. */
struct dps_explanation {
    const struct dps_link *links; /* The flows that lead to it, and last the flow itself. */
    size_t n_links;

    enum dps_agreement agreement;
    struct dps_buf reason; /* As in struct dps_pass_comparison; or what an agreement assumes. */

    /* The flow's own steps from 'first_step' on, after the lookups that they return to.  It has no
     * steps if the flow could not be traced. */
    struct dps_trace_path path;
    size_t first_step;
    const struct dps_step
        *cut; /* The lookup at which it recirculates without conntrack, or NULL. */
};

/* Call dps_explainer_free() even after a failure. */
struct dps_explainer {
    struct dps_explanation explanation;

    struct dps_switch *model;
    struct dps_bridge *only_bridge; /* If it has no list of ports, and no rule tells them apart. */
    struct dps_intern interfaces;   /* Those that the dump names. */
    struct dps_chains chains;
    struct dps_trace trace;
    struct dps_pass_comparison comparison;
    DPS_ARRAY(struct dps_terms) ct_next;
    struct dps_arena arena;
};

/* 'dump' is of datapath flows.  All is borrowed, the model may have no bridges, and 'ovn' may be
 * NULL. */
int dps_explainer_make(struct dps_explainer *explainer, struct dps_switch *model,
                       const struct dps_dump *dump, const struct dps_ovn *ovn,
                       struct dps_error *err);
void dps_explainer_free(struct dps_explainer *explainer);

/* Sets the explanation.  Fails only for lack of memory. */
int dps_explain(struct dps_explainer *explainer, const struct dps_flow *flow,
                struct dps_error *err);

static inline const struct dps_link *dps_explained_link(const struct dps_explanation *explanation)
{
    return &explanation->links[explanation->n_links - 1];
}

/* own_steps.c.  Fills the path of the explanation with the steps that the comparison has found to
 * be the flow's own.  False if memory ran out. */
bool dps_keep_own_steps(struct dps_explainer *explainer, const struct dps_trace_path *path);
