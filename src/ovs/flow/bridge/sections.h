/* A section of an input is the output of one command for one bridge.  split.h finds them. */
#pragma once

#include "ovs/flow/bridge/command.h"
#include "ovs/flow/dump.h"

struct dps_input_section {
    enum dps_call_type type; /* DPS_CALL_DUMP unless a command or a log says otherwise. */
    enum dps_flow_kind kind; /* As its command or its header says, or DPS_NO_KIND. */
    struct dps_location location;
    struct dps_slice filter; /* As in struct dps_shell_call. */
    uint32_t line;

    const struct dps_flow *first_flow; /* NULL if it has none. */
    size_t n_flows;
    struct dps_input_span *first_span, *last_span;
    bool has_reply; /* It has a header, or its command is known to have printed nothing. */
    bool is_whole;  /* It is meant to have all flows of its bridge, and not an excerpt. */
    bool is_named_by_command;
    bool is_default_datapath;
    bool has_threads;
    bool mixes_bridges; /* Its command has dumped several bridges, with nothing between them. */
    uint32_t statistics_line; /* Where it has one sort of statistics a second time, or 0. */

    /* bridges.c and merge.c set these. */
    uint32_t bridge;
    bool is_dump;                /* It has flows, or shows that its bridge has none. */
    bool is_kept;                /* No other dump covers it, in the dump that is being made. */
    bool has_foreign_statistics; /* They are of several bridges, and are not used. */
};

typedef DPS_ARRAY(struct dps_input_section *) dps_section_list;

/* A stretch of text.  A section has several if its lines are mixed with those of others. */
struct dps_input_span {
    struct dps_slice text;
    struct {
        const struct dps_flow *at;
        size_t n;
    } flows;
    size_t first_damage, n_damages;
    struct dps_input_span *next; /* In its section. */
};

#define DPS_EACH_SPAN(span, section) \
    for (const struct dps_input_span *(span) = (section)->first_span; (span); (span) = (span)->next)

/* All zeros is empty. */
struct dps_sections {
    struct dps_dump *input;
    DPS_ARRAY(struct dps_input_section) list; /* In the order of the input. */
    struct dps_arena arena;                   /* The spans, and names that were put together. */
};

static inline void dps_sections_free(struct dps_sections *sections)
{
    dps_array_free(&sections->list);
    dps_arena_free(&sections->arena);
}
