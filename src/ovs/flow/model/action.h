/* The actions of OpenFlow as typed values.  This is the one reading of their text for what they do;
 * parse/forms.h takes the same text apart only to show it. */
#pragma once

#include "ovs/flow/dump.h"
#include "ovs/flow/model/field.h"

#define DPS_MAX_CLAUSES 64

struct dps_actions {
    const struct dps_action *at;
    size_t n;
};

/* In this and the next, 'text' is empty if the action does not say. */
struct dps_port_ref {
    uint64_t number; /* As dps_read_port() gives it. */
    struct dps_slice text;
};

struct dps_table_ref {
    uint32_t number; /* DPS_NO_ID for a name. */
    struct dps_slice text;
};

struct dps_nat {
    bool is_present, is_source, is_destination;
    unsigned address_bits;       /* 0 if it names no address. */
    uint64_t first[2], last[2];  /* The range of addresses, the lower half first. */
    uint16_t low_port, top_port; /* 0 if it names no port. */
    struct dps_slice text;       /* Its arguments. */
};

struct dps_ct_action {
    bool commit, force;
    struct dps_table_ref table;
    struct dps_subfield zone_field; /* It has no bits if the zone is 'zone'. */
    uint16_t zone;
    struct dps_nat nat;
    struct dps_actions exec;
    struct dps_slice alg;
};

struct dps_controller_action {
    uint64_t max_len, id, meter; /* 'meter' is 0 if it has none. */
    struct dps_slice reason;
    struct dps_slice userdata; /* Bytes, not text. */
    bool pauses;
};

struct dps_bundle_action {
    bool is_active_backup;
    struct dps_subfield to; /* It has no bits unless the action is bundle_load. */
    struct {
        const struct dps_port_ref *at;
        size_t n;
    } members;
};

/* The slices lie in the flow's text. */
struct dps_action {
    enum dps_action_type type;

    /* An argument is blanked out or is none that we know, so that the members below may be unset.
     * Lists of actions are there all the same. */
    bool is_garbled;

    const struct dps_keyword *name; /* NULL for a bare port and for an unknown action. */
    struct dps_slice text;

    union {
        /* For GROUP, METER and SET_QUEUE, an id; for PUSH_VLAN and MPLS, an Ethernet type. */
        uint64_t number;

        struct dps_subfield field; /* OUTPUT_FIELD, PUSH, POP, DELETE_FIELD */
        struct dps_actions nested; /* CLONE, WRITE_ACTIONS */
        const struct dps_ct_action *ct;
        const struct dps_controller_action *controller;
        const struct dps_bundle_action *bundle;
        struct {
            struct dps_port_ref port;
            uint64_t max_len; /* OUTPUT: 0 unless it truncates. */
            uint64_t queue;   /* ENQUEUE */
        } output;
        struct {
            struct dps_port_ref port;
            struct dps_table_ref table;
            bool with_ct;
        } jump; /* RESUBMIT, GOTO_TABLE */
        struct {
            struct dps_subfield to; /* It may be known even if the action is garbled. */
            struct dps_terms bits;
            enum dps_prerequisite needs; /* A packet that lacks this stays as it is. */
            bool pushes_tag;             /* It is OpenFlow 1.0's, and adds a tag where none is. */
        } set;
        struct {
            struct dps_subfield from, to;
        } move;
        struct {
            uint32_t id;
            unsigned clause, n_clauses; /* The first clause is 1. */
        } conjunction;
        struct {
            struct dps_table_ref table;
            struct dps_subfield result; /* It has no bits if there is no result_dst. */
            struct dps_slice arguments;
        } learn;
        struct {
            uint64_t limit; /* The length for CHECK_PKT_LARGER; the links of MULTIPATH. */
            struct dps_subfield to;
        } choice;
        struct {
            struct dps_slice header; /* ENCAP: "ethernet", "nsh", "mpls" or "mpls_mc". */
            bool is_typed;           /* DECAP: 'packet_type' is given. */
            uint32_t packet_type;
        } encap;
    };
};

/* Set 'ports' if they are to be translated, and leave the rest zero. */
struct dps_action_decoder {
    const struct dps_port_reader *ports;
    struct dps_arena arena; /* It holds all actions so far; clear it to take them back. */
    bool failed;            /* Memory ran out, so that some list was left empty. */
    DPS_ARRAY(struct dps_action) pending;
};

struct dps_actions dps_decode_actions(struct dps_action_decoder *decoder,
                                      const struct dps_flow *flow);
void dps_action_decoder_free(struct dps_action_decoder *decoder);

/* A stand-in for a flow that has nothing but these actions, such as those of a group's bucket. */
static inline struct dps_flow dps_flow_of_actions(struct dps_slice actions)
{
    return (struct dps_flow){ actions.at, .len = (uint32_t)actions.len,
                              .actions_end = (uint32_t)actions.len, .kind = DPS_OPENFLOW };
}

/* The actions within a clone, a write_actions or a ct's exec; none for any other. */
static inline struct dps_actions dps_nested_actions(const struct dps_action *action)
{
    if (action->type == DPS_ACTION_CLONE || action->type == DPS_ACTION_WRITE_ACTIONS)
        return action->nested;
    return action->type == DPS_ACTION_CT ? action->ct->exec : (struct dps_actions){ 0 };
}

/* The table at which a resubmit, a goto_table or a ct goes on.  Its text is empty for any other
 * action, for a ct that does not recirculate, and for a resubmit to its own table. */
static inline struct dps_table_ref dps_target_table(const struct dps_action *action)
{
    if (action->type == DPS_ACTION_RESUBMIT || action->type == DPS_ACTION_GOTO_TABLE)
        return action->jump.table;
    return action->type == DPS_ACTION_CT ? action->ct->table : (struct dps_table_ref){ 0 };
}

/* The table of 'dump' that 'table' stands for in an action of the table 'own'.  DPS_NO_ID for a
 * name that the dump lacks. */
static inline uint32_t dps_dump_resolve_table(const struct dps_dump *dump,
                                              struct dps_table_ref table, uint32_t own)
{
    if (!table.text.len)
        return own;
    return table.number != DPS_NO_ID ? table.number : dps_dump_find_table(dump, table.text);
}

/* Whether a flow with these actions is a clause of conjunctions, and so takes no packet itself. */
static inline bool dps_is_clause(struct dps_actions actions)
{
    /* Only notes may stand beside a conjunction. */
    DPS_EACH (action, &actions) {
        if (action->type != DPS_ACTION_NOTE)
            return action->type == DPS_ACTION_CONJUNCTION;
    }
    return false;
}
