/* Takes a flow apart: into its top-level pairs, and each of those into a value when it is asked
 * for.  Whatever is not understood stays as it was written. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "ovs/flow/flow.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/parse/value.h"

enum dps_section {
    DPS_SECTION_UFID,
    DPS_SECTION_INFO,
    DPS_SECTION_MATCH,
    DPS_SECTION_ACTIONS,
    DPS_SECTION_EXTRA,
    DPS_SECTION_UNKNOWN, /* Before the actions, but no flow can match on it. */
};

struct dps_flow_item {
    struct dps_pair pair;
    const struct dps_name *name; /* NULL if we do not know it. */
    enum dps_section section;
    bool highlighted;
    struct dps_value *value; /* Through dps_item_value(). */
};

typedef DPS_ARRAY(struct dps_flow_item) dps_items;

/* Scratch space for one thread and one flow at a time.  All zeros is a fresh one. */
struct dps_dissector {
    const struct dps_flow *flow;
    bool failed; /* Memory ran out, and items or values are missing.  It stays set. */

    dps_items head, tail;
    bool has_match, has_head, has_tail;
    struct dps_arena values;
    struct dps_value spare;

    /* Its user's, for what it has made of an earlier flow: neighbours in a dump are often alike. */
    const struct dps_flow *memo_of;
    struct dps_buf memo;
};

/* Ends the life of all items and values so far. */
void dps_dissector_start(struct dps_dissector *dissector, const struct dps_flow *flow);
void dps_dissector_free(struct dps_dissector *dissector);

/* The pairs before the word "actions" and after it, in the order of the text. */
dps_items *dps_dissect_head(struct dps_dissector *dissector);
dps_items *dps_dissect_tail(struct dps_dissector *dissector);

/* At least the match.  Less work than the whole head, which replaces these items if it follows. */
dps_items *dps_dissect_match(struct dps_dissector *dissector);

const struct dps_value *dps_item_value(struct dps_dissector *dissector, struct dps_flow_item *item);

/* The first item of the head with that key, or NULL. */
struct dps_flow_item *dps_dissect_find(struct dps_dissector *dissector, const char *key);

/* Calls 'visit' for each of the flow's actions, however deeply it is nested. */
void dps_dissect_each_action(struct dps_dissector *dissector,
                             void (*visit)(void *arg, const struct dps_value *action), void *arg);

static inline enum dps_vocabulary dps_fields_of(enum dps_flow_kind kind)
{
    return kind == DPS_OPENFLOW ? DPS_OPENFLOW_FIELDS : DPS_DATAPATH_FIELDS;
}

static inline enum dps_vocabulary dps_actions_of(enum dps_flow_kind kind)
{
    return kind == DPS_OPENFLOW ? DPS_OPENFLOW_ACTIONS : DPS_DATAPATH_ACTIONS;
}

static inline bool dps_next_action(enum dps_flow_kind kind, struct dps_slice *rest,
                                   struct dps_pair *pair)
{
    return kind == DPS_OPENFLOW ? dps_pair_next(rest, pair)
                                : dps_pair_next_datapath_action(rest, pair);
}

/* Whether an action of 'flow' is just a port's name or number.  'name' is what its key is. */
bool dps_is_bare_port(const struct dps_flow *flow, const struct dps_pair *action,
                      const struct dps_name *name);
