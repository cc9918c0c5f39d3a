/* Follows a packet through the model of a switch, as ofproto/trace does through the real one.
 *
 * Where the way depends on something that the packet does not fix, such as the hash of a select
 * group, the packet is followed once for each possibility.  Each such run is a path. */
#pragma once

#include "ovs/flow/model/switch.h"

#define DPS_MAX_PATHS 1024
#define DPS_MAX_STEPS 1000000          /* In all paths of a packet together. */
#define DPS_MAX_TRACE_BYTES (64 << 20) /* For the copies of a packet, its stack and its texts. */

enum dps_step_kind {
    DPS_STEP_LOOKUP,
    DPS_STEP_CHANGE, /* Only if the query asks for them. */
    DPS_STEP_OUTPUT,
    DPS_STEP_PATCH,
    DPS_STEP_CONTROLLER,
    DPS_STEP_CT,
    DPS_STEP_RESUME, /* A pass begins, after a ct has recirculated the packet. */
    DPS_STEP_CHOICE,
    DPS_STEP_REMARK,
    DPS_STEP_DEAD_END, /* An action that should have sent the packet on has not. */
    DPS_STEP_FAULT,    /* The switch gives up, and discards all that the pass has done. */
    DPS_STEP_DOUBT,    /* The input does not tell what happens here. */
};

enum dps_doubt_kind {
    DPS_DOUBT_OTHER,
    DPS_DOUBT_NORMAL,       /* NORMAL chooses the ports. */
    DPS_DOUBT_UNKNOWN_BITS, /* The way depends on bits of the packet that are not known. */
};

struct dps_step {
    enum dps_step_kind kind;
    uint32_t pass;   /* 0 for the first, and then in the order of their recirculations. */
    uint32_t parent; /* The lookup whose flow has taken this step, or DPS_NO_ID. */
    bool is_last;    /* A copy of the packet has got no further than this lookup or dead end. */
    bool is_void;    /* A fault has cancelled it. */

    /* Steps of two paths that are the same step have the same position. */
    uint64_t position;

    const struct dps_bridge *bridge;

    /* What has happened, in words.  NULL for an output and a lookup; but a lookup in a table that
     * has a name and no flows has that name here, since 'lookup.table' cannot tell it. */
    const char *text;

    union {
        struct {
            const struct dps_flow *flow; /* NULL for a miss. */
            uint32_t table;
            uint32_t in_port, out_port; /* OVN's registers for logical ports, and its metadata. */
            uint64_t datapath;
        } lookup;
        struct dps_subfield changed;
        struct {
            uint64_t port;
            bool is_reply;      /* The switch has turned a ping or an ARP request into this. */
            uint32_t replier;   /* Then the lookup that has done so. */
            const char *remote; /* The address at the other end of a tunnel, or NULL. */

            /* The packet as it leaves; NULL unless the query asks for changes. */
            const struct dps_packet *packet;
        } output;
        const struct dps_controller_action *controller; /* NULL if a TTL has run out. */
        struct {
            const struct dps_ct_action *action;
            uint16_t zone;
            const struct dps_packet *packet; /* As it enters; NULL like that of an output. */
        } ct;
        struct {
            uint32_t ct; /* The step that has recirculated the packet. */
            uint32_t state;
            bool is_in_dump; /* The dump of conntrack has its connection. */
        } resume;
        bool is_by_length; /* CHOICE: the packet is taken to be longer than some limit. */
        struct {
            enum dps_doubt_kind doubt;
            bool is_tentative; /* The path goes on as if the doubt were unfounded. */
        };
    };
};

struct dps_trace_path {
    DPS_ARRAY(struct dps_step) steps;
};

struct dps_connections;

struct dps_trace_query {
    struct dps_bridge *bridge;
    struct dps_packet packet;
    uint32_t length; /* In bytes; 0 if it is not known. */

    /* What conntrack says in the first passes after the first: ct_state, and whatever else is to be
     * set in the packet.  All others are of new connections. */
    const struct dps_terms *ct_next;
    size_t n_ct_next;
    bool ct_next_is_partial; /* What 'ct_next' leaves out is not known, rather than 0. */
    const struct dps_connections *connections; /* From a dump of conntrack; may be NULL. */

    bool fills_ct_tuple; /* Unlike in ofproto/trace, ct_nw_src and the like are set. */
    bool wants_changes;
};

/* All zeros is empty.  It can be used for one packet after another. */
struct dps_trace {
    DPS_ARRAY(struct dps_trace_path) paths;
    bool lacks_paths; /* There are more than the limits allow. */
    struct dps_arena arena;
    size_t n_allocated_paths;
};

/* Fails only for lack of memory.  The trace borrows from 'model'. */
int dps_trace_run(struct dps_trace *trace, struct dps_switch *model,
                  const struct dps_trace_query *query, struct dps_error *err);
void dps_trace_free(struct dps_trace *trace);

static inline struct dps_slice dps_step_table_name(const struct dps_step *lookup,
                                                   struct dps_table_digits *digits)
{
    return lookup->text ? dps_slice_of(lookup->text)
                        : dps_dump_table_name(lookup->bridge->dump, lookup->lookup.table, digits);
}

/* The lookup that a step is, or else that whose flow has taken it.  NULL if there is none. */
static inline const struct dps_step *dps_step_lookup(const struct dps_trace_path *path,
                                                     const struct dps_step *step)
{
    if (step->kind == DPS_STEP_LOOKUP)
        return step;
    return step->parent == DPS_NO_ID ? NULL : &path->steps.at[step->parent];
}
