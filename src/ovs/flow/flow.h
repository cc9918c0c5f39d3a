/* A flow of Open vSwitch: its text, where the parts of that are, and the few numbers that every
 * view needs.  All else is decoded from the text on demand (parse/dissect.h). */
#pragma once

#include "ovs/flow/scan.h"

#define DPS_MAX_FLOW_BYTES ((size_t)1 << 20)
#define DPS_MAX_NESTING 128 /* Open vSwitch itself stops at 100. */

#define DPS_MAX_INDENT 63

#define DPS_DEFAULT_PRIORITY 32768

/* Tables from this number on are those that the dump calls by name. */
#define DPS_FIRST_NAMED_TABLE 65536

enum dps_flow_kind {
    DPS_NO_KIND,
    DPS_OPENFLOW,
    DPS_DATAPATH,
};

/* 64 bytes: a dump's flows must take much less memory than its text. */
struct dps_flow {
    /* Free of decoration, on one line, and not ended by a NUL:
     *
     *   OpenFlow   INFO   MATCH actions=ACTIONS
     *   datapath   UFID   MATCH, INFO, actions:ACTIONS, EXTRA */
    const char *text;

    uint64_t packets, bytes; /* 0 if unknown. */
    union {
        uint64_t cookie;
        uint64_t recirc_id;
    };

    uint32_t len;
    uint32_t match, match_end, actions, actions_end; /* Offsets in 'text'. */
    uint32_t line;                                   /* Where it starts in its input. */
    union {
        uint32_t table;
        uint32_t thread; /* 1 + an index of its dump's threads, or 0 before any header. */
    };
    uint16_t priority;
    uint8_t indent : 6;    /* The blanks before the flow, up to DPS_MAX_INDENT. */
    bool has_odd_keys : 1; /* A key is unknown, misplaced or in capitals: parse/odd_keys.h. */
    bool drops : 1;        /* It loses packets, or would: dps_find_drops() sets this. */

    uint8_t kind : 2;
    bool has_packets : 1;
    bool has_bytes : 1;
    bool dumped : 1;      /* It has counters, an age or a ufid, so a program wrote it. */
    bool names_table : 1; /* The table has a name.  While reading, 'table' is its offset. */
    bool mentioned : 1;   /* It stands in a command, a comment or a sentence. */
    bool headless : 1;    /* It starts as the tail of a dumped flow would. */
};

typedef DPS_ARRAY(struct dps_flow) dps_flows;
typedef DPS_ARRAY(const struct dps_flow *) dps_flow_list;

/* Text that was meant as a flow, and could not be read. */
struct dps_damage {
    uint32_t line;
    const char *problem;
    struct dps_slice culprit; /* The part that has the problem; may be empty. */
};

typedef DPS_ARRAY(struct dps_damage) dps_damages;

static inline const char *dps_flow_kind_name(enum dps_flow_kind kind)
{
    return kind == DPS_OPENFLOW ? "openflow" : kind == DPS_DATAPATH ? "datapath" : NULL;
}

static inline struct dps_slice dps_flow_text(const struct dps_flow *flow)
{
    return (struct dps_slice){ flow->text, flow->len };
}

static inline struct dps_slice dps_flow_match(const struct dps_flow *flow)
{
    return dps_slice_span(flow->text + flow->match, flow->text + flow->match_end);
}

static inline struct dps_slice dps_flow_actions(const struct dps_flow *flow)
{
    return dps_slice_span(flow->text + flow->actions, flow->text + flow->actions_end);
}

/* All that precedes the word "actions", without the separators before that. */
static inline struct dps_slice dps_flow_head(const struct dps_flow *flow)
{
    struct dps_slice head = { flow->text, flow->match_end };
    if (flow->kind == DPS_DATAPATH)
        head.len = flow->actions - strlen("actions:");
    return dps_slice_strip_right(head, ", \t");
}

/* For a loop that reads the text of flow after flow: fetches the text that is some flows ahead of
 * 'flow'.  That of a large dump is in no cache, and the CPU does not foresee jumps through it.  To
 * fetch from past the end does no harm. */
static inline void dps_flow_prefetch_ahead(const struct dps_flow *flow)
{
    const size_t distance = 4096, cache_line = 64;
    for (size_t i = 0; i < DPS_MIN(flow->len + cache_line, distance); i += cache_line) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)((uintptr_t)flow->text + distance + i));
    }
}

/* Orders flows by falling packet counts; equals stay in the order of their input. */
static inline int dps_flow_compare_busy(const struct dps_flow *a, const struct dps_flow *b)
{
    return DPS_COMPARE(b->packets, a->packets) ?: DPS_COMPARE(a, b);
}

/* Whether 'list', which is sorted by address, has 'flow'. */
static inline bool dps_flow_list_has(const dps_flow_list *list, const struct dps_flow *flow)
{
    size_t i = DPS_LOWER_BOUND(item, list, (uintptr_t)*item < (uintptr_t)flow);
    return i < list->n && list->at[i] == flow;
}
