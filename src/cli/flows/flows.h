/* dpscope flows: args.c reads its command line, inputs.c its inputs, bridges.c divides those, and
 * flows.c runs it. */
#pragma once

#include "cli/flows/ovn.h"
#include "ovs/flow/view/view.h"

/* What a view is written for, which says whether and how it is styled. */
enum cli_flow_medium {
    CLI_FLOWS_DATA,
    CLI_FLOWS_CONSOLE,
    CLI_FLOWS_PAGE,
};

struct cli_flow_view {
    const char *name;
    enum dps_flow_kind kind; /* DPS_NO_KIND if it takes either. */
    enum cli_flow_medium medium;
    dps_flow_writer *write;
    dps_flow_writer *write_json, *write_page; /* For --json and --html; may be NULL. */
    const struct cli_option *options;         /* May be NULL. */
    const char *about, *example;
    bool takes_one_input;
    bool compares; /* It takes one input or two, and gets its dumps in pairs. */
    bool shows_drops;
    bool reads_trace; /* Instead of dumps; it then has no writers. */
};

struct cli_flows_args {
    dps_names inputs; /* [ALIAS,]FILE */
    const char *bridge, *filter, *highlight, *config, *style;
    enum cli_color color;
    bool strict, json, html;
    bool wants_filter_help;
    struct cli_ovn ovn;
    const struct cli_flow_view *chosen;
    struct dps_flow_view view; /* Its kind and its flags. */
};

/* Returns CLI_PROCEED or an exit status. */
int cli_flows_parse(struct cli_flows_args *args, char **argv);

typedef DPS_ARRAY(struct dps_dump) cli_dumps;

/* Reads all inputs, tells of what is damaged in them, and keeps the flows of '*kind', which it sets
 * if that is DPS_NO_KIND.  The caller frees the dumps even after a failure. */
int cli_flows_read(const dps_names *inputs, enum dps_flow_kind *kind, cli_dumps *dumps,
                   struct dps_error *err);

/* Fills 'dumps' with one for each bridge that is asked for; for diff, with the older and the newer
 * of each, and with none if a single input has nothing to compare.  They borrow from 'inputs'.  The
 * caller frees them even after a failure. */
int cli_flows_divide(const struct cli_flows_args *args, cli_dumps *inputs, cli_dumps *dumps,
                     struct dps_error *err);
