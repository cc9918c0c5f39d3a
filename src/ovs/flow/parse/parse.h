/* Reads one flow from the start of a text, finds where it ends, and says whether it is whole. */
#pragma once

#include "ovs/flow/parse/dissect.h"

#define DPS_TOO_LONG "it is longer than the limit of 1 MiB"
#define DPS_TOO_DEEP "brackets nest deeper than the limit of 128"
#define DPS_ELIDED "something is left out"
#define DPS_HEADLESS "its start is missing"

enum dps_parse_status {
    DPS_VALID,
    DPS_NO_ACTIONS, /* The text ends before the actions. */
    DPS_STRAY,      /* Something that is no part of a flow comes before the actions. */
    DPS_DAMAGED,
};

struct dps_parsed {
    struct dps_flow flow; /* Lacks its line.  Unless valid, it has what was read so far. */
    enum dps_parse_status status;
    const char *problem;      /* NULL if it is valid, or certainly no flow at all. */
    struct dps_slice culprit; /* The text that has the problem. */

    unsigned n_known;  /* Pairs that we know, before the actions or the problem. */
    unsigned roles;    /* A DPS_FLOW_ROLE_BIT() for the role of each of those pairs. */
    bool ends_early;   /* The problem is at the very end, as in a line that was cut or wrapped. */
    const char *after; /* Where what is left of the text starts. */
};

/* 'dissector' is scratch space. */
void dps_parse_flow(enum dps_flow_kind kind, struct dps_slice text, struct dps_dissector *dissector,
                    struct dps_parsed *parsed);

/* The length of the "actions=" or "actions:" that 'text' starts with, or 0. */
size_t dps_measure_actions_label(enum dps_flow_kind kind, struct dps_slice text);

/* dps_measure_actions_label() without a call for most texts, since it is asked before each pair. */
static inline size_t dps_actions_label_len(enum dps_flow_kind kind, struct dps_slice text)
{
    return (dps_slice_first(text) | 0x20) == 'a' ? dps_measure_actions_label(kind, text) : 0;
}

/* Whether 'text' starts as only a dumped flow does: with its cookie and duration, or its ufid. */
bool dps_starts_like_dump(struct dps_slice text);

/* Whether 'action' is a port, or an action that we know and that has all that it needs. */
bool dps_action_is_valid(const struct dps_flow *flow, const struct dps_kv *action);

/* For the files of this directory. */

#define DPS_FLOW_ROLE_BIT(role) (1U << (role))

/* Sets the status, and returns false. */
bool dps_parse_fail(struct dps_parsed *parsed, enum dps_parse_status status, const char *problem,
                    struct dps_slice culprit);

/* The name of a key before the actions, or NULL.  An unknown key, or one in another case, sets
 * 'has_odd_keys'. */
static inline const struct dps_keyword *
dps_parse_key(struct dps_parsed *parsed, enum dps_vocabulary fields, struct dps_slice key)
{
    const struct dps_keyword *name = dps_keyword_find(fields, key);
    if (name)
        return name;
    parsed->flow.has_odd_keys = true;
    return dps_keyword_find_any_case(fields, key);
}

/* Checks what holds for any pair before the actions, and takes the counters. */
bool dps_parse_head_pair(struct dps_parsed *parsed, const struct dps_kv *pair,
                         const struct dps_keyword *name);

/* These read all that precedes the word "actions", and leave '*rest' there. */
bool dps_parse_openflow_head(struct dps_parsed *parsed, struct dps_slice *rest,
                             struct dps_recent_flow *recent);
bool dps_parse_datapath_head(struct dps_parsed *parsed, struct dps_slice *rest,
                             struct dps_dissector *dissector);

/* 'rest' starts after "actions=" or "actions:". */
bool dps_parse_actions(struct dps_parsed *parsed, struct dps_slice rest,
                       struct dps_recent_flow *recent);
