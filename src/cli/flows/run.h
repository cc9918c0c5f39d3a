/* What the files of dpscope flows share while the command runs. */
#pragma once

#include "cli/flows/args.h"
#include "ovs/flow/session/session.h"

struct cli_flows_run {
    struct cli_flows_args args;
    struct dps_filter *filter;
    struct dps_theme theme;
    struct dps_flow_session session;
    struct dps_ovn ovn;
    bool lacks_second_dump;
    bool is_misused; /* The error is in what the user has typed. */
};

/* inputs.c */

/* 'path' is NULL for the standard input.  Frees 'text' after a failure. */
int cli_flows_load_text(struct dps_loaded *text, const char *path, struct dps_error *err);

/* Reads all inputs into the run's session, and divides them into the dumps of bridges.  'bridge' is
 * the only one to keep, or NULL. */
int cli_flows_read_inputs(struct cli_flows_run *run, const char *bridge, struct dps_error *err);

/* Whether there are databases of OVN to load. */
bool cli_flows_wants_ovn(const struct cli_flows_run *run);
int cli_flows_load_ovn(struct cli_flows_run *run, struct dps_error *err);

/* Prints the notices, and frees them. */
void cli_flows_say_all(dps_names *notices);
