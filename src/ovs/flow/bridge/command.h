/* Reads a line of a shell's session, for the bridges that its commands ask about. */
#pragma once

#include "ovs/flow/bridge/boundary.h"

/* No more commands of a line are read, and no more rounds of a loop. */
#define DPS_MAX_CALLS 256

enum dps_call_type {
    DPS_CALL_DUMP,       /* dump-flows */
    DPS_CALL_STATISTICS, /* dump-tables, dump-groups, show and the others that have a 'reply' */
    DPS_CALL_ADD,        /* add-flow and its like, whose flows are in the command. */
    DPS_CALL_OTHER,      /* Another command that may show flows, such as cat or an alias. */
};

/* One command of the line.  Any part of 'location' may be a variable of the shell. */
struct dps_shell_call {
    enum dps_call_type type;
    enum dps_flow_kind kind; /* The kind of flows that it prints, if the command tells. */
    struct dps_location location;
    struct dps_slice filter; /* Its match, and what it is piped into; empty for a whole dump. */
    bool is_redirected;
    enum dps_bridge_reply reply;
};

struct dps_command_line {
    DPS_ARRAY(struct dps_shell_call) calls;
    struct dps_slice prompt_host;
    struct dps_location login; /* Where an ssh or an exec without a command has gone. */
    bool has_prompt;
    bool is_prose; /* A sentence or a comment that quotes the command. */
    bool is_empty; /* It has nothing but a prompt. */
    bool logs_out;

    /* These last from line to line, up to the loop's first call or the next prompt. */
    bool is_loop;
    struct dps_slice loop_variable, loop_values;
};

/* Whether a line is worth dps_command_line_read(): it has a prompt, a loop or a command of Open
 * vSwitch. */
bool dps_is_command_line(struct dps_slice text);

/* Fills 'line', whose 'calls' the caller frees.  The calls in a loop over a list are there once for
 * each of its values, with their names in 'texts'.  'previous' is the line before, or all zeros.
 * False if memory ran out. */
bool dps_command_line_read(struct dps_command_line *line, struct dps_slice text,
                           const struct dps_command_line *previous, struct dps_arena *texts);

/* Counts the calls of dump-flows whose output is not sent to a file. */
size_t dps_count_dump_calls(const struct dps_command_line *command);

bool dps_dumps_several_bridges(const struct dps_command_line *command);

/* Whether the command dumps the same bridge on one host or container after another. */
bool dps_varies_by_host(const struct dps_command_line *command);

static inline bool dps_is_shell_variable(struct dps_slice word)
{
    return dps_slice_chr(word, '$') || dps_slice_is(word, "{}");
}

static inline bool dps_has_variable_host(const struct dps_location *location)
{
    return dps_is_shell_variable(location->host) || dps_is_shell_variable(location->container);
}
