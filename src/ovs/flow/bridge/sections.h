/* Divides an input at its boundaries into sections: the output of one command for one bridge. */
#pragma once

#include "ovs/flow/bridge/command.h"
#include "ovs/flow/dump.h"

struct dps_input_section {
    enum dps_call_type type; /* DPS_CALL_DUMP unless a command or a log says otherwise. */
    enum dps_flow_kind kind; /* As its command or its header says, if one does. */
    struct dps_location location;
    struct dps_slice filter;
    uint32_t line;

    size_t first_flow, n_flows;
    uint32_t first_span; /* DPS_NO_ID if it has none. */
    uint32_t last_span;
    bool is_answered; /* It has a header, or its command is known to have printed nothing. */
    bool is_whole;    /* It is meant to have all flows of its bridge, and not an excerpt. */
    bool is_named_by_command;
    bool is_default_datapath;
    bool has_threads;
    bool is_unparted;         /* Its command has dumped several bridges, and nothing parts them. */
    uint32_t statistics_line; /* Where it has one sort of statistics a second time, or 0. */

    /* For the caller to set. */
    uint32_t bridge;
    bool has_foreign_statistics;
};

/* A stretch of text.  A section has several if its lines are mixed with those of others. */
struct dps_input_span {
    struct dps_slice text;
    size_t first_flow, n_flows;
    size_t first_damage, n_damages;
    uint32_t next; /* In its section, or DPS_NO_ID. */
};

/* All zeros is empty.  Both lists are in the order of the input. */
struct dps_sections {
    DPS_ARRAY(struct dps_input_section) list;
    DPS_ARRAY(struct dps_input_span) spans;
    struct dps_arena texts; /* Names that had to be put together. */
};

#define DPS_EACH_SPAN(span, sections, section)                                                     \
    for (const struct dps_input_span *(span) = dps_input_span_at(sections, (section)->first_span); \
         (span); (span) = dps_input_span_at(sections, (span)->next))

static inline const struct dps_input_span *dps_input_span_at(const struct dps_sections *sections,
                                                             uint32_t index)
{
    return index == DPS_NO_ID ? NULL : &sections->spans.at[index];
}

/* False if memory ran out.  Call dps_sections_free() even then. */
bool dps_sections_find(struct dps_sections *sections, const struct dps_dump *input);
void dps_sections_free(struct dps_sections *sections);
