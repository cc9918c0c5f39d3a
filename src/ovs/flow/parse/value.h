/* A decoded value: a tree in the shape of ovs-flowviz's JSON, whose leaves are typed slices of the
 * flow's text. */
#pragma once

#include "ovs/flow/parse/keys.h"
#include "ovs/flow/parse/number.h"

struct dps_value {
    struct dps_slice name; /* Empty for a plain item of a list. */
    struct dps_slice text;
    const struct dps_flow_key *key; /* NULL if we do not know the name. */
    enum dps_value_type type;       /* A single value, an object or a list. */
    bool is_action;
    struct dps_value *first, *last, *next;
};

static inline enum dps_flow_role dps_value_role(const struct dps_value *value)
{
    return value->key ? value->key->role : DPS_FLOW_ROLE_NONE;
}

/* NULL if there is no such member. */
const struct dps_value *dps_value_member(const struct dps_value *value, const char *name);

/* Calls 'visit' for 'value' if it is an action, and for each action within it, in the order of the
 * text.  What learn() holds is not done by this flow, and is left out. */
void dps_value_each_action(const struct dps_value *value,
                           void (*visit)(void *arg, const struct dps_value *action), void *arg);

/* Reads 'text' as a number or an address of that type.  'key' may be NULL. */
bool dps_read_typed(enum dps_value_type type, const struct dps_flow_key *key, struct dps_slice text,
                    struct dps_masked *masked);

/* Which of a field's flags are matched, and which of those are set. */
struct dps_flag_bits {
    uint64_t mask, value;
    bool has_unknown;
};

/* +est-new, 0x21/0x3f, or new|trk, which says that all others are clear. */
bool dps_read_flags(const char *names, struct dps_slice text, struct dps_flag_bits *flags);

/* Whether 'text' is no value of that type though made of nothing else, like half an address.  What
 * a person has blanked out, as in 10.x.x.1, is not garbled. */
bool dps_is_garbled(enum dps_value_type type, struct dps_slice text);
