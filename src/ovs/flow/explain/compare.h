/* Holds the effects of datapath flows against one pass of a traced packet.  Their order does not
 * count.  A pass ends at conntrack, so it covers several flows where a hash or MPLS recirculates.
 */
#pragma once

#include "ovs/flow/explain/chain.h"

#define DPS_LEFT_TO_NORMAL "the rules leave its ports to NORMAL"

/* The best comes first. */
enum dps_agreement {
    DPS_AGREES,
    DPS_CANNOT_TELL,
    DPS_DIFFERS,
};

struct dps_pass_query {
    const struct dps_switch *model;
    const struct dps_intern
        *interfaces;              /* The names that are known to be of the datapath's ports. */
    const struct dps_link *links; /* The flows of the pass.  The last is the one in question. */
    size_t n_links;
    uint32_t length; /* Of the packet; 0 if no flow tests it. */

    /* NORMAL has switched the packet in this bridge before the trace begins.  May be NULL. */
    const struct dps_bridge *switched_in;
};

/* The numbers are indexes of the path's steps, and DPS_NO_ID where there is no such step. */
struct dps_pass_comparison {
    enum dps_agreement agreement;
    uint32_t first, end; /* The last flow's own steps; none if the rules do not lead to it. */
    uint32_t onward;     /* The ct by which that flow leads to the next. */
    uint32_t cut;        /* The lookup at which it recirculates without conntrack. */
    uint32_t normal;     /* The step at which NORMAL takes over. */
    bool has_doubt;      /* The trace may have gone wrong in the flow's own steps. */
    bool lacks_bits;     /* It cannot tell because some bits of the packet are unknown. */

    /* The flow's outputs that NORMAL may account for.  'agreement' is of its other effects. */
    DPS_ARRAY(const struct dps_effect *) switched;

    /* How it differs, or why it cannot tell; a clause without a full stop.  It may be empty. */
    struct dps_buf reason;
};

/* Compares the pass that starts at the step 'start'.  Lack of memory marks the reason as failed. */
void dps_compare_pass(struct dps_pass_comparison *result, const struct dps_pass_query *query,
                      const struct dps_trace_path *path, uint32_t start);
void dps_pass_comparison_free(struct dps_pass_comparison *comparison);

static inline bool dps_step_recirculates(const struct dps_step *step)
{
    return step->kind == DPS_STEP_CT && step->ct.action->table.text.len;
}

static inline bool dps_step_is_normal(const struct dps_step *step)
{
    return step->kind == DPS_STEP_DOUBT && step->doubt == DPS_DOUBT_NORMAL;
}
