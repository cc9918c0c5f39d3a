/* A section of an input is the output of one command for one bridge.  split.c finds them. */
#pragma once

#include "ovs/flow/bridge/command.h"
#include "ovs/flow/dump.h"

/* A stretch of text.  A section has several if its lines are mixed with those of others. */
struct dps_input_span {
    struct dps_slice text;
    struct {
        const struct dps_flow *at;
        size_t n;
    } flows;
};

struct dps_input_section {
    struct dps_dump *input;
    enum dps_bridge_reply reply; /* What its command prints, if that is no flows. */
    enum dps_call_type type;     /* DPS_CALL_DUMP unless a command or a log says otherwise. */
    enum dps_flow_kind kind;     /* As its command or its header says, or DPS_NO_KIND. */
    struct dps_location location;
    struct dps_slice filter; /* As in struct dps_shell_call. */
    uint32_t line;

    const struct dps_flow *first_flow; /* NULL if it has none. */
    size_t n_flows;
    DPS_ARRAY(struct dps_input_span) spans;
    dps_damages damages;
    bool has_reply; /* It has a header, or its command is known to have printed nothing. */
    bool is_whole;  /* It is meant to have all flows of its bridge, and not an excerpt. */
    bool is_named_by_command;
    bool is_default_datapath;
    bool has_threads;
    bool has_statistics;
    bool mixes_bridges; /* Its command has dumped several bridges, with nothing between them. */

    /* Where it has one sort of statistics a second time, or 0.  They are then not used, since they
     * are of several bridges; bridges.c clears this if the input has only one. */
    uint32_t statistics_line;

    /* bridges.c and merge.c set these. */
    uint32_t bridge;
    bool is_dump; /* It has flows, or shows that its bridge has none. */
    bool is_kept; /* No other dump covers it, in the dump that is being made. */
};

typedef DPS_ARRAY(struct dps_input_section *) dps_section_list;

/* All zeros is empty. */
struct dps_sections {
    DPS_ARRAY(struct dps_input_section) list; /* In the order of the input. */
    struct dps_arena arena;                   /* Names and commands that were put together. */
};

/* Appends the sections of 'input', which must outlive them.  False if memory ran out; call
 * dps_sections_free() even then. */
bool dps_split_input(struct dps_sections *sections, struct dps_dump *input);
void dps_sections_free(struct dps_sections *sections);

/* Hands each stretch of the section's text that is no flow to 'read'. */
void dps_read_between_flows(const struct dps_input_section *section,
                            void (*read)(void *arg, struct dps_slice text), void *arg);

enum dps_relation {
    DPS_UNRELATED,
    DPS_SAME_FLOWS, /* Most flows are in both and have aged alike, or all are copies. */
    DPS_EXCERPT,    /* They are of one bridge, but one has only a part of the other's flows. */
    DPS_NEXT_TABLE, /* Each has one table, and the later a higher one: "table=0", then "table=1". */
};

/* repeats.c.  Sets '*failed' if memory ran out. */
enum dps_relation dps_relate_dumps(const struct dps_input_section *earlier,
                                   const struct dps_input_section *later, bool *failed);

/* statistics.c.  Fills 'dump->statistics'.  Of a table, meter or group that is listed twice, the
 * later counts.  False if memory ran out. */
bool dps_read_statistics(struct dps_dump *dump, const dps_section_list *sections);
