/* The memory in which dissect.h and forms.h take one flow apart. */
#pragma once

#include "ovs/flow/flow.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/parse/recent.h"
#include "ovs/flow/parse/value.h"

enum dps_section {
    DPS_SECTION_UFID,
    DPS_SECTION_INFO,
    DPS_SECTION_MATCH,
    DPS_SECTION_ACTIONS,
    DPS_SECTION_EXTRA,
    DPS_SECTION_UNKNOWN, /* It stands before the actions, but is no field. */
};

struct dps_flow_item {
    struct dps_kv pair;
    const struct dps_keyword *name; /* NULL if we do not know it. */
    enum dps_section section;
    bool highlighted;
    struct dps_value *value; /* Get it through dps_item_value(). */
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

    /* A cache for the dissector's user, since neighbours in a dump are often alike: what it has
     * made of the earlier flow 'memo_of', and of the match of 'match_memo_of'. */
    const struct dps_flow *memo_of, *match_memo_of;
    struct dps_buf memo, match_memo;

    struct dps_recent_flow recent; /* For dps_parse_flow(). */
};

static inline enum dps_vocabulary dps_fields_of(enum dps_flow_kind kind)
{
    return kind == DPS_OPENFLOW ? DPS_OPENFLOW_FIELDS : DPS_DATAPATH_FIELDS;
}

static inline enum dps_vocabulary dps_actions_of(enum dps_flow_kind kind)
{
    return kind == DPS_OPENFLOW ? DPS_OPENFLOW_ACTIONS : DPS_DATAPATH_ACTIONS;
}

static inline bool dps_next_action(enum dps_flow_kind kind, struct dps_slice *rest,
                                   struct dps_kv *pair)
{
    return kind == DPS_OPENFLOW ? dps_kv_next(rest, pair) : dps_kv_next_datapath_action(rest, pair);
}
