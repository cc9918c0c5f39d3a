/* One run of a packet through the switch, and what the files that execute actions share.  They
 * follow ofproto-dpif of Open vSwitch in every effect that a packet's way can show. */
#pragma once

#include "ovs/flow/trace/trace.h"

#define DPS_MAX_ACTIONS ((size_t)20 * DPS_MAX_STEPS)

/* The stack and the action set are lists that never change, so a clone shares them for free. */
struct dps_stack_entry {
    const struct dps_stack_entry *below;
    size_t n_bytes; /* Of the whole stack, as the switch counts them. */
    struct dps_masked bits;
};

struct dps_written_actions {
    const struct dps_written_actions *earlier;
    struct dps_actions actions;
    bool has_group; /* In these or in earlier ones. */
};

/* What a clone saves and restores. */
struct dps_packet_state {
    struct dps_bridge *bridge;
    const struct dps_stack_entry *stack;
    const struct dps_written_actions *action_set;
    bool is_reply;
    uint32_t replier; /* As in the step of an output. */
    struct dps_packet packet;
};

/* A packet that a ct has forked, and that waits for its pass. */
struct dps_recirculation {
    const struct dps_packet_state *state;
    uint32_t ct_step, table;
    unsigned n_passes_before; /* Those that have led to it. */
};

/* A point at which the packet's way is open. */
struct dps_open_choice {
    uint64_t subject; /* The same subject has the same outcome throughout a path. */
    uint32_t n_ways, taken;
};

struct dps_learned_flow {
    const struct dps_bridge *bridge;
    uint32_t table;
    const struct dps_packet *match; /* Its unknown bits match anything. */
};

struct dps_walk {
    struct dps_switch *model;
    const struct dps_trace_query *query;
    struct dps_trace *trace;
    struct dps_trace_path *path;
    size_t steps_left;         /* For this path and the later ones. */
    size_t n_actions, n_bytes; /* What all paths so far have run, and taken from the arena. */
    bool failed;               /* Memory ran out. */
    struct dps_buf words;
    struct dps_step spare; /* It stands in for a step that there is no room for. */

    /* Those that the path is to take, and after them those that it has met for the first time. */
    DPS_ARRAY(struct dps_open_choice) choices;
    uint32_t shortest, longest; /* What the choices so far have made of the packet's length. */

    DPS_ARRAY(struct dps_recirculation) recirculations;
    DPS_ARRAY(struct dps_learned_flow) learned;

    /* The rest is of the current pass. */
    uint32_t pass, table;
    unsigned n_passes_before;
    uint32_t lookup; /* The step of the flow whose actions are running. */
    uint32_t latest_lookup;
    uint32_t last_step; /* The latest one that has moved this copy of the packet, or DPS_NO_ID. */
    uint64_t position;
    unsigned depth, n_lookups, nesting;
    bool exits, is_paused, has_fault;
    bool is_in_bucket; /* The running actions are a group's, and not a flow's. */
    bool is_tracked;   /* It has come from conntrack, and ct_clear has something to clear. */
    struct dps_packet_slot outer_destination[3]; /* Of the tunnel that it has come out of. */

    struct dps_packet_state state;
    struct dps_packet shown; /* The packet as the steps so far describe it. */
};

/* steps.c */

/* Appends a step.  The result is valid until the next, and is never NULL. */
struct dps_step *dps_walk_add(struct dps_walk *walk, enum dps_step_kind kind, uint64_t identity);

/* The same, with the walk's 'words' or a format as its text. */
struct dps_step *dps_walk_add_words(struct dps_walk *walk, enum dps_step_kind kind);
struct dps_step *dps_walk_say(struct dps_walk *walk, enum dps_step_kind kind, const char *format,
                              ...) DPS_PRINTF(3, 4);

/* Adds a doubt that is due to bits of the packet that are not known. */
#define dps_walk_lack_bits(walk, ...)                                             \
    ({                                                                            \
        struct dps_step *added = dps_walk_say(walk, DPS_STEP_DOUBT, __VA_ARGS__); \
        added->doubt = DPS_DOUBT_UNKNOWN_BITS;                                    \
        added;                                                                    \
    })

/* Adds a fault or a doubt that ends the pass. */
#define dps_walk_give_up(walk, kind, ...) \
    (dps_walk_say(walk, kind, __VA_ARGS__), (void)((walk)->has_fault = true))

/* Counts work that is worth so many actions, and ends the trace once it has done too much. */
static inline void dps_walk_spend(struct dps_walk *walk, size_t n_actions)
{
    walk->n_actions += DPS_MIN(DPS_MAX_ACTIONS - walk->n_actions, n_actions);
    walk->has_fault |= walk->n_actions == DPS_MAX_ACTIONS;
}

/* NULL if memory has run out, or the trace has had its share. */
void *dps_walk_alloc(struct dps_walk *walk, size_t size);

/* A copy of the packet for a step to keep; NULL unless the query asks for changes. */
const struct dps_packet *dps_walk_keep_packet(struct dps_walk *walk);

uint64_t dps_mix_position(uint64_t position, uint64_t more);

/* Which of 'n_ways' this path takes.  The caller adds the step that says so. */
uint32_t dps_walk_choose(struct dps_walk *walk, uint64_t subject, uint32_t n_ways);

/* Adds the steps for what has changed in the packet since the last call. */
void dps_walk_show_changes(struct dps_walk *walk);

/* The state of the packet, for a copy of it to run by itself.  Restoring also marks the step at
 * which the copy has ended. */
struct dps_packet_state *dps_walk_save(struct dps_walk *walk);
void dps_walk_restore(struct dps_walk *walk, struct dps_packet_state *saved);
void dps_walk_end_copy(struct dps_walk *walk);

/* edit.c: the actions that only change the packet.  False if the rest of the list is skipped. */
bool dps_walk_edit(struct dps_walk *walk, const struct dps_action *action);

/* conntrack.c */
void dps_walk_ct(struct dps_walk *walk, const struct dps_ct_action *ct);
void dps_walk_clear_conntrack(struct dps_walk *walk);

/* Sets the walk up for the pass of a packet that has recirculated. */
void dps_walk_resume(struct dps_walk *walk, struct dps_recirculation recirculation);

/* Exchanges the packet's addresses and ports with those of its connection. */
void dps_swap_connection_tuple(struct dps_packet *packet);

/* choice.c: the open choices of groups and bundles. */

/* Whether a port can carry packets.  If that is not known, it is a choice. */
bool dps_walk_port_is_live(struct dps_walk *walk, uint64_t port);

/* The bucket of a select or fast-failover group that gets the packet, or NULL. */
const struct dps_bucket *dps_walk_pick_bucket(struct dps_walk *walk, uint64_t id,
                                              const struct dps_group *group);

/* DPS_PORT_NONE if no member is live. */
uint64_t dps_walk_pick_member(struct dps_walk *walk, const struct dps_action *bundle);

bool dps_walk_is_longer(struct dps_walk *walk, uint64_t limit);

/* action_set.c.  The first adds actions to a set.  The second lists those of a set that take
 * effect, in the order in which they do. */
const struct dps_written_actions *dps_walk_write_actions(struct dps_walk *walk,
                                                         const struct dps_written_actions *set,
                                                         struct dps_actions actions);
struct dps_actions dps_walk_order_set(struct dps_walk *walk, const struct dps_written_actions *set);

/* output.c.  Sends the packet out of a port that is neither reserved nor to be skipped.  For a
 * patch port it returns the other end instead, and sets '*peer_bridgep'. */
const struct dps_bridge_port *dps_walk_leave(struct dps_walk *walk, uint64_t number,
                                             struct dps_bridge **peer_bridgep);
void dps_walk_normal(struct dps_walk *walk);
void dps_walk_controller(struct dps_walk *walk, const struct dps_controller_action *controller);
void dps_walk_meter(struct dps_walk *walk, uint64_t id);

/* lookup.c.  Adds the step of a lookup, and returns its flow or NULL.  'in_port' stands in for the
 * packet's own, unless it is DPS_PORT_IN_PORT. */
const struct dps_flow *dps_walk_look_up(struct dps_walk *walk, uint32_t table, uint64_t in_port,
                                        bool with_ct);

/* The same for a table that has a name and no flows, and so no number.  If the dump calls no table
 * by name, it adds a doubt instead. */
void dps_walk_miss_named_table(struct dps_walk *walk, struct dps_slice name);

/* learn.c */
void dps_walk_learn(struct dps_walk *walk, const struct dps_action *action);
bool dps_walk_meets_learned_flow(const struct dps_walk *walk, uint32_t table);

/* pipeline.c.  Takes the packet from a table to the end of its pass. */
void dps_walk_pass(struct dps_walk *walk, uint32_t table);
