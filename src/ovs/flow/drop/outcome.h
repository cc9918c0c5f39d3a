/* What the actions of one flow do with a packet, taken by themselves.  Whether that loses the
 * packet depends on the other flows too, and is decided by dps_find_drops(). */
#pragma once

#include "ovs/flow/dump.h"
#include "ovs/flow/model/action.h"
#include "ovs/flow/parse/pair.h"

/* The different tables that a flow jumps to.  It has no padding, so its bytes can be a key. */
struct dps_jumps {
    uint32_t from;
    uint32_t n_all; /* All jumps, also repeated ones. */
    uint32_t n, to[DPS_MOST_JUMPS];
    uint32_t last;
};

/* The slices lie in the flow's text. */
struct dps_outcome {
    bool outputs;       /* To a port or an unknown group; in the datapath also to another pass. */
    bool is_unknown;    /* It has an action that may do anything. */
    bool to_controller; /* To the controller, other than for OVN's log. */
    bool changes;       /* It does more than to sample, log or meter the packet. */
    bool writes_output; /* It puts an output into the action set, for the pipeline's end. */
    bool clears_action_set; /* Any output that an earlier flow has written is void. */
    struct dps_jumps jumps;

    unsigned ovn_marks;                  /* See ovn_flows.h. */
    struct dps_slice controller, sample; /* In the datapath: the arguments of the last. */
    bool has_meter;
    uint32_t meter;
    bool has_dead_group; /* It goes to a group from which no packet goes anywhere. */
    struct dps_dead_group dead_group;
    const struct dps_bridge_port *tunnel; /* The last that it outputs to, if the dump tells. */
};

/* 'dump' tells the names of tables, its tunnels, and where its groups lead. */
void dps_outcome_read(struct dps_outcome *outcome, const struct dps_dump *dump,
                      const struct dps_flow *flow);

/* The same for an OpenFlow flow whose actions are at hand. */
void dps_outcome_of_actions(struct dps_outcome *outcome, const struct dps_dump *dump,
                            const struct dps_flow *flow, struct dps_actions actions);

/* Whether the packet reaches neither a port nor another flow from here. */
static inline bool dps_outcome_ends_packet(const struct dps_outcome *outcome)
{
    return !outcome->outputs && !outcome->is_unknown && !outcome->jumps.n_all;
}
