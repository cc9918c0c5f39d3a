/* The command line of dpscope flows, and the table of its views. */
#pragma once

#include "cli/options.h"
#include "ovs/db/ovn_load.h"
#include "ovs/flow/view/view.h"

/* What a view is written for, which decides whether and how it is styled. */
enum cli_flow_medium {
    CLI_FLOWS_DATA,
    CLI_FLOWS_CONSOLE,
    CLI_FLOWS_PAGE,
};

/* Does all the work of a view that does not just write the flows of its inputs. */
struct cli_flows_run;
typedef int cli_flow_runner(struct cli_flows_run *run, struct dps_output *out,
                            struct dps_error *err);

cli_flow_runner cli_flows_detrace, cli_flows_explain, cli_flows_trace;

struct cli_flow_view {
    const char *name;
    enum dps_flow_kind kind; /* DPS_NO_KIND if it takes either. */
    enum cli_flow_medium medium;
    dps_flow_writer *write;
    dps_flow_writer *write_json, *write_page; /* For --json and --html; may be NULL. */
    const struct dps_option *options;         /* May be NULL. */
    const char *about, *example;
    bool takes_one_input;
    bool compares; /* It is diff: it takes one input or two, and gets its dumps in pairs. */
    bool shows_drops;
    cli_flow_runner *run; /* In place of the writers.  Such a view has JSON, and takes no filter. */
    bool reads_trace;     /* It reads ofproto/trace's output instead of dumps. */
    bool reads_switch;    /* Without an input, it reads the switch of this host. */
    const char *operand;  /* For its usage, if its other words are no files. */
};

struct cli_ovn_args {
    bool wanted;
    struct dps_ovn_places places;
    const char *regex;
    bool wants_interfaces; /* Name the interfaces in a trace, from the database 'vswitch'. */
    const char *vswitch;
    const char *ignored; /* The targets of the options that only ovn-detrace needs. */
    bool ignored_flag;
};

struct cli_trace_args {
    struct dps_buf packet; /* The words after the view's name, with commas between them. */
    const char *file, *from, *to;
    dps_names ct_next;
    uint64_t length;
    bool shows_all;
};

struct cli_flows_args {
    dps_names inputs; /* [ALIAS,]FILE */
    const char *host, *bridge, *filter, *highlight, *config, *style;
    enum cli_color color;
    bool strict, json, html;
    bool wants_filter_help, wants_view_names;
    struct cli_ovn_args ovn;
    struct cli_trace_args trace;
    const struct cli_flow_view *chosen;
    char command_name[32];     /* With that of the view; empty unless the user has named one. */
    struct dps_flow_view view; /* Parsing sets its kind and its flags. */
};

/* cli_misuse(), which points to the help of the view. */
#define cli_flows_misuse(args, ...)                                                                \
    cli_misuse(*(args)->command_name ? &(struct cli_command){ (args)->command_name } : &cli_flows, \
               __VA_ARGS__)

/* Returns CLI_PROCEED or an exit status. */
int cli_flows_parse(struct cli_flows_args *args, char **argv);
void cli_flows_args_free(struct cli_flows_args *args);

bool cli_is_flow_view(const char *name);

/* Appends the name of each view on a line of its own, for "flows --private-views". */
void cli_put_flow_view_names(struct dps_buf *out);
