/* A compiled filter: a tree of terms with clauses for leaves. */
#pragma once

#include <stdatomic.h>

#include "ovs/flow/parse/dissect.h"

#define DPS_MAX_PATH_PARTS 12
#define DPS_MAX_PATHS 8

enum dps_operator {
    DPS_IS_PRESENT,
    DPS_EQUALS,
    DPS_DIFFERS,
    DPS_BELOW,
    DPS_AT_MOST,
    DPS_ABOVE,
    DPS_AT_LEAST,
    DPS_WOULD_MATCH,
    DPS_INSIDE,
};

/* A clause's value, read as each type that it fits.  The flow's value decides which applies. */
struct dps_filter_operand {
    struct dps_slice text;
    bool quoted;
    bool is_number, is_decimal, is_ip, is_mac;
    bool has_mask;
    bool is_true, is_false;   /* It asks whether the flow has the key. */
    struct dps_masked masked; /* The number or the address. */
    double decimal;
};

/* One place in a flow where a clause's key may be. */
struct dps_key_path {
    struct dps_slice parts[DPS_MAX_PATH_PARTS];
    size_t n_parts;
    const struct dps_keyword *field, *action; /* What the first part is, if we know it. */
    unsigned ip_proto;    /* Unless 0, the path counts only in flows of this protocol. */
    bool in_actions;      /* It may be an action, or a part of one. */
    bool in_fields;       /* It may be a part of a field. */
    bool has_equivalents; /* Another version of OpenFlow has another name for the action. */
};

static inline bool dps_path_is_drop(const struct dps_key_path *path)
{
    return path->n_parts == 1 && dps_flow_role_of(path->action) == DPS_FLOW_ROLE_DROP;
}

struct dps_key_paths {
    struct dps_key_path at[DPS_MAX_PATHS];
    size_t n;
};

struct dps_clause {
    struct dps_slice key;
    enum dps_operator op;
    struct dps_filter_operand operand;
    const struct dps_flow_key *protocol; /* Set if the key is the name of a protocol. */
    struct dps_key_paths paths[3];       /* By the kind of flow. */
    atomic_bool found;                   /* Some flow has had the key. */
    struct dps_clause *next;
};

enum dps_term_type {
    DPS_TERM_CLAUSE,
    DPS_TERM_ALL,
    DPS_TERM_ANY,
};

struct dps_filter_term {
    enum dps_term_type type;
    bool is_negated;
    struct dps_clause *clause;
    struct dps_filter_term *first, *next;
};

struct dps_filter {
    struct dps_filter_term *root;
    struct dps_clause *clauses;
    struct dps_arena arena;
};

/* paths.c: sets 'paths' and 'protocol' from 'key'.  False if the key has too many parts. */
bool dps_clause_resolve(struct dps_clause *clause);

/* The entry in the tables of fields and actions that a path ends in, or NULL if that depends on the
 * flow. */
const struct dps_flow_key *dps_path_key(const struct dps_key_path *path);

/* compare.c: fills 'operand', which borrows 'text'. */
void dps_operand_read(struct dps_filter_operand *operand, struct dps_slice text, bool quoted);

/* Fails if the clause cannot hold for any value of 'key'. */
int dps_clause_check(const struct dps_clause *clause, const struct dps_flow_key *key,
                     struct dps_error *err);

/* Whether the operator holds for 'value'.  DPS_DIFFERS compares like DPS_EQUALS here, and the
 * caller negates the result for all values together. */
bool dps_clause_compare(const struct dps_clause *clause, const struct dps_value *value);

/* equivalents.c: whether another version of OpenFlow may have another name for an action. */
bool dps_action_has_equivalents(const struct dps_keyword *action);

/* Returns a list of the actions called 'wanted' that do what 'action' does, which may be empty.
 * 'action' has another name, and is of the dissector's flow. */
const struct dps_value *dps_convert_action(struct dps_dissector *dissector,
                                           const struct dps_value *action,
                                           const struct dps_keyword *wanted);

/* search.c: whether the clause holds for the dissector's flow.  It sets 'found' if the flow has the
 * key, and perhaps highlights what has it.  Several threads may call it at once. */
bool dps_clause_search(struct dps_clause *clause, struct dps_dissector *dissector, bool highlight);
