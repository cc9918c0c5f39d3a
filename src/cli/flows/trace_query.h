/* Reads what a user asks the view "trace" to follow, from the command line or a line of a file. */
#pragma once

#include "cli/flows/args.h"
#include "ovs/flow/trace/trace.h"

/* Set the first group of members and leave the rest zero. */
struct cli_trace_reader {
    const struct cli_trace_args *args;
    struct dps_switch *model;
    struct dps_bridge *chosen; /* By --bridge, or NULL. */
    const struct dps_ovn *ovn; /* May be NULL. */

    struct dps_trace_query query; /* The result, which borrows from the reader. */
    dps_names notes;              /* What was assumed for it. */

    DPS_ARRAY(struct dps_match_term) states;
    DPS_ARRAY(struct dps_terms) ct_next; /* Each is one of 'states'. */
    struct dps_buf words, made;
};

/* These return -EINVAL for text that is at fault.  A line has what the command line would after
 * "trace", or is a command ofproto/trace. */
int cli_trace_read_arguments(struct cli_trace_reader *reader, struct dps_error *err);
int cli_trace_read_line(struct cli_trace_reader *reader, struct dps_slice line,
                        struct dps_error *err);

void cli_trace_reader_free(struct cli_trace_reader *reader);
