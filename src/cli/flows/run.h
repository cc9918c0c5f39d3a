/* What the files of dpscope flows share while the command runs. */
#pragma once

#include "cli/flows/args.h"
#include "ovs/flow/bundle/bundle.h"
#include "ovs/flow/session/session.h"

struct cli_flows_run {
    struct cli_flows_args args;
    struct dps_filter *filter;
    struct dps_theme theme;
    struct dps_flow_session session;
    DPS_ARRAY(struct dps_bundle) bundles; /* The inputs that are directories or archives. */
    struct dps_slice conntrack; /* A bundle's dpctl/dump-conntrack, for trace; or empty. */
    struct dps_ovn ovn;
    struct dps_loaded south_text, north_text; /* Databases that were given with -i. */
    bool has_ovn;                             /* 'ovn' has been loaded. */
    struct dps_loaded trace_text;             /* The input, if it is the output of ofproto/trace. */
    const char *trace_text_path;
    bool lacks_second_dump;
    bool is_misused; /* The error is in what the user has typed. */
};

/* inputs.c */

/* 'path' is NULL for the standard input.  Frees 'text' after a failure. */
int cli_flows_load_text(struct dps_loaded *text, const char *path, struct dps_error *err);

/* Not a failure: the input is the text of ofproto/trace, and no dump.  A view returns this as it
 * would an error, and that text is then shown in its place. */
#define CLI_FLOWS_READ_TRACE_TEXT 1

/* Reads all inputs into the run's session, and divides them into the dumps of bridges.  'bridge' is
 * the only one to keep, or NULL.  It may return CLI_FLOWS_READ_TRACE_TEXT. */
int cli_flows_read_inputs(struct cli_flows_run *run, const char *bridge, struct dps_error *err);

/* Whether the options name OVN's databases, or the inputs have brought them. */
bool cli_flows_wants_ovn(const struct cli_flows_run *run);

/* Loads the databases that the options name, unless those of a bundle are loaded already. */
int cli_flows_load_ovn(struct cli_flows_run *run, struct dps_error *err);
int cli_flows_load_ovn_from(struct cli_flows_run *run, const struct dps_ovn_places *places,
                            struct dps_error *err);

/* Prints the notices, and frees them. */
void cli_flows_say_all(dps_names *notices);
