/* Replays the lines of one packet through the tracer's walk.  The text decides where the packet
 * goes; the walk keeps its registers and headers, and words the steps. */
#pragma once

#include "ovs/flow/trace/walk.h"
#include "ovs/flow/trace_text/lines.h"

/* A flow whose actions are still being collected, a line at a time. */
struct dps_replayed_flow {
    struct dps_flow *flow;
    struct dps_buf text;
};

/* A list of actions that is under way: of a flow, a bucket, an action set or a whole bridge. */
struct dps_replay_frame {
    uint32_t lookup;        /* The step whose flow it belongs to, or DPS_NO_ID. */
    uint32_t flow;          /* An index of the flows, or DPS_NO_ID. */
    uint32_t action_column; /* DPS_NO_ID until it has had an action. */
    uint32_t column;        /* Of the line that has opened it. */

    struct dps_packet_state *saved; /* The packet to return to, if it works on a copy. */
    bool is_underlay;               /* It handles the outer packet of a tunnel. */

    /* The actions within a ct and a clone follow it, each on a line of its own. */
    size_t n_in_ct, n_in_clone;
    struct dps_packet_state *before_clone;
};

struct dps_text_replay {
    const struct dps_intern *bridge_names; /* In the order of the model. */
    bool has_packet;                       /* The text has told its headers. */
    struct dps_walk walk;
    struct dps_trace_query query;
    DPS_ARRAY(struct dps_terms) ct_next;
    DPS_ARRAY(struct dps_replayed_flow) flows;
    DPS_ARRAY(struct dps_replay_frame) frames;
    size_t n_passes;
    size_t n_unfollowed; /* Recirculations without conntrack that no pass has followed. */
    bool awaits_hash;    /* One of those is for a hash. */
    bool recirculates;   /* A heading has announced another pass. */

    /* The rest is of the current pass. */
    size_t first_step, n_waiting; /* The steps and recirculations before it. */
    bool is_in_lookups, has_datapath_actions, has_failed, is_indented;
    bool is_under_way;    /* It has had a lookup or an action. */
    uint32_t output;      /* The step of the latest action, if that is an output; or DPS_NO_ID. */
    uint32_t switched;    /* The step of the latest NORMAL or flood, or DPS_NO_ID. */
    uint32_t empty_group; /* The step that says "no live bucket", or DPS_NO_ID. */
    enum dps_action_type action; /* The latest. */
    struct dps_slice action_text;
    bool enters_underlay; /* The next bridge gets the outer packet of a tunnel. */
    bool has_error;       /* The latest line reports one. */
};

/* replay.c.  The first takes a line between "Flow:" and "Final flow:".  The second ends those. */
void dps_replay_line(struct dps_text_replay *replay, const struct dps_trace_line *line);
void dps_replay_end_lookups(struct dps_text_replay *replay);

/* Closes the frames that a line has left, given the column at which an action would stand there. */
void dps_replay_return_to(struct dps_text_replay *replay, uint32_t column);

/* 'port' may be a reserved one. */
void dps_replay_output(struct dps_text_replay *replay, uint64_t port);

/* remarks.c */
void dps_replay_remark(struct dps_text_replay *replay, const struct dps_trace_line *line);

/* NULL if the text has no such bridge. */
struct dps_bridge *dps_replay_bridge(const struct dps_text_replay *replay, struct dps_slice name);

/* Makes another kind of step of the latest output, with the walk's words as its text.  False if
 * there is none. */
bool dps_replay_recast_output(struct dps_text_replay *replay, enum dps_step_kind kind);

static inline struct dps_step *dps_replay_step(struct dps_text_replay *replay, uint32_t index)
{
    return index < replay->walk.path->steps.n ? &replay->walk.path->steps.at[index] : NULL;
}
