/* What has become of a traced packet, and why. */
#pragma once

#include "ovs/db/ovn.h"
#include "ovs/flow/drop/drop_list.h"
#include "ovs/flow/trace/trace.h"

enum dps_verdict {
    DPS_DELIVERED,
    DPS_DROPPED,
    DPS_TO_CONTROLLER,
    DPS_VERDICT_UNKNOWN,
};

const char *dps_verdict_name(enum dps_verdict verdict);

struct dps_path_verdict {
    enum dps_verdict verdict;
    enum dps_verdict apart_from_doubt; /* What the verdict would be without 'doubt'. */
    const struct dps_step *doubt;      /* NULL unless the verdict is unknown. */

    /* The first output; or else the step that has ended the packet.  It may be NULL. */
    const struct dps_step *end;

    /* If a lookup has dropped or rejected the packet: the lookup that has decided that, which may
     * be an earlier one, and its kind as the view "drops" has it.  Else NULL. */
    const struct dps_step *cause;
    struct dps_drop drop;

    const struct dps_ovn *ovn; /* NULL unless it knows a flow on the path. */
};

/* In these, 'ovn' may be NULL. */
struct dps_path_verdict dps_judge_path(const struct dps_trace_path *path,
                                       const struct dps_ovn *ovn);

/* Whether the path takes the packet to be longer than some limit. */
bool dps_is_of_long_packet(const struct dps_trace_path *path);

/* Whether all paths but the first do, so that the first has the answer for a usual packet. */
bool dps_forks_by_length(const struct dps_trace *trace);

/* The verdict that all paths share, or else that of a short packet if it is delivered. */
enum dps_verdict dps_judge_trace(const struct dps_trace *trace, const struct dps_ovn *ovn);

/* verdict_words.c.  Appends a sentence without its full stop, such as "Dropped in sw1 by ACL
 * deny-ssh: tcp.dst == 22".  The input's strings stay as they are. */
void dps_put_verdict(struct dps_buf *out, const struct dps_trace_path *path,
                     const struct dps_path_verdict *verdict);

/* The sentence for a whole trace. */
void dps_put_trace_verdict(struct dps_buf *out, const struct dps_trace *trace,
                           const struct dps_ovn *ovn);

/* Appends the choices that lead to a path, as in "if group 1 selects bucket 0". */
void dps_put_choices(struct dps_buf *out, const struct dps_trace_path *path);

/* A flow's match without its priority. */
static inline struct dps_slice dps_flow_conditions(const struct dps_flow *flow)
{
    struct dps_slice match = dps_flow_match(flow);
    if (dps_slice_eat(&match, "priority="))
        dps_slice_cut(&match, ',');
    return match;
}

/* Whether the step is an output that has taken effect. */
static inline bool dps_step_delivers(const struct dps_step *step)
{
    return step->kind == DPS_STEP_OUTPUT && !step->is_void;
}
