/* As in ovs-flowviz, a letter means what the view says once the view has been named: -c is
 * --config before "logic", and --cookie after it. */
#include "cli/flows/args.h"

#include <stdio.h>
#include <unistd.h>

#include "base/ascii_punct.h"
#include "base/paths.h"
#include "ovs/flow/parse/number.h"

#define FIELD(name) offsetof(struct cli_flows_args, name)

/* Changes the argument itself, which a compiled filter and an error's caret point into. */
static int set_expression(void *field, const char *value, struct dps_error *err)
{
    return dps_set_text_or_none(field, dps_ascii_punct_value((char *)value).at, err);
}

static const struct dps_option any_inputs[] = { { 'i', "input", "FILE", dps_add_text, FIELD(inputs),
                                                  "or ALIAS,FILE; repeats; the default is stdin" },
                                                { 0 } };
static const struct dps_option switch_inputs[] = {
    { 'i', "input", "FILE", dps_add_text, FIELD(inputs),
      "or a bundle; the default is this host's switch" },
    { 0 }
};
static const struct dps_option one_input[] = {
    { 'i', "input", "FILE", dps_add_text, FIELD(inputs), "the default is stdin" }, { 0 }
};
static const struct dps_option two_inputs[] = {
    { 'i', "input", "FILE", dps_add_text, FIELD(inputs),
      "twice, the older first; or one with both dumps" },
    { 0 }
};

static const struct dps_option host_options[] = {
    { 0, "host", "NAME", dps_set_text_or_none, FIELD(host), "only this host of a bundle" },
    { 0 },
};

static const struct dps_option dump_options[] = {
    { 0, "bridge", "BR", dps_set_text_or_none, FIELD(bridge), "only this bridge of the input" },
    CLI_COLOR_OPTION(struct cli_flows_args),
    { 0, "strict", NULL, dps_set_flag, FIELD(strict), "exit with 1 if a flow is damaged" },
    { 0 },
};

static const struct dps_option listing_options[] = {
    { 'f', "filter", "EXPR", set_expression, FIELD(filter),
      "keep these flows; see 'dpscope flows filter'" },
    { 'l', "highlight", "EXPR", set_expression, FIELD(highlight),
      "mark what EXPR names in these flows" },
    { 'c', "config", "FILE", dps_set_text, FIELD(config), "a style file" },
    { 0, "style", "NAME", dps_set_text, FIELD(style), "dark, light, or one from the style file" },
    { 0 },
};

static const struct dps_option json_options[] = {
    { 0, "json", NULL, dps_set_flag, FIELD(json), "JSON from the views that have it" },
    { 0 },
};

static const struct dps_option heat_options[] = { { 'h', "heat-map", NULL, dps_set_flag,
                                                    FIELD(view.heat_map),
                                                    "colour counters from blue to red" },
                                                  { 0 } };

static const struct dps_option logic_options[] = {
    { 's', "show-flows", NULL, dps_set_flag, FIELD(view.show_flows), "list each group's flows" },
    { 'c', "cookie", NULL, dps_set_flag, FIELD(view.by_cookie), "keep cookies apart" },
    { 'h', "heat-map", NULL, dps_set_flag, FIELD(view.heat_map),
      "colour counters from blue to red" },
    { 0 },
};

static const struct dps_option graph_options[] = {
    { 'h', "html", NULL, dps_set_flag, FIELD(html), "a page with the drawing; needs Graphviz" },
    { 0, "svg", NULL, dps_set_flag, FIELD(view.as_svg), "the drawing alone; needs Graphviz" },
    { 0 },
};

static const struct dps_option diff_options[] = {
    { 0, "ignore-cookie", NULL, dps_set_flag, FIELD(view.ignore_cookie),
      "another cookie is no change" },
    { 0 },
};

static const struct dps_option check_options[] = {
    { 0, "possible", NULL, dps_set_flag, FIELD(view.show_possible),
      "also the overlaps that are not certain" },
    { 0 },
};

static int set_length(void *field, const char *value, struct dps_error *err)
{
    uint64_t *length = field;
    if (!dps_read_u64(dps_slice_of(value), length) || !*length || *length > UINT16_MAX)
        return dps_reject(err, -EINVAL, "expected a number of bytes from 1 to 65535");
    return 0;
}

static const struct dps_option trace_options[] = {
    { 0, "from", "PORT", dps_set_text, FIELD(trace.from),
      "a port, a pod or an address; with --to" },
    { 0, "to", "PORT", dps_set_text, FIELD(trace.to), "the same; PACKET is then like tcp:80" },
    { 0, "packets", "FILE", dps_set_text, FIELD(trace.file), "trace a packet a line" },
    { 0, "ct-next", "STATE", dps_add_text, FIELD(trace.ct_next),
      "of the next ct, such as est; repeats" },
    { 0, "length", "BYTES", set_length, FIELD(trace.length), "for check_pkt_larger" },
    { 0, "all", NULL, dps_set_flag, FIELD(trace.shows_all), "show every lookup and register" },
    { 0, "html", NULL, dps_set_flag, FIELD(html), "a page" },
    { 0 },
};

static const struct dps_option explain_options[] = {
    { 0, "all", NULL, dps_set_flag, FIELD(view.shows_all), "every datapath flow" },
    { 0 },
};

static const struct dps_option owners_options[] = {
    { 0, "all", NULL, dps_set_flag, FIELD(view.shows_all), "every object, not only the largest" },
    { 0 },
};

/* Blanks at the ends of a regular expression are part of it, so it is not trimmed. */
static int set_regex(void *field, const char *value, struct dps_error *err)
{
    dps_ascii_punct_file((char *)value, strlen(value));
    if (dps_path_has_ending(value, "html json svg dot txt"))
        return dps_reject(err, -EINVAL, "this is --ovn-filter, not the output (write > %s)", value);
    return dps_set_text_or_none(field, value, err);
}

static const struct dps_option ovn_options[] = {
    { 'd', "ovn-detrace", NULL, dps_set_flag, FIELD(ovn.wanted),
      "show OVN's names, from this host's databases" },
    { 0, "ovnsb-db", "DB", dps_set_text_or_none, FIELD(ovn.places.south),
      "a file, or unix:, tcp: or ssl: remotes" },
    { 0, "ovnnb-db", "DB", dps_set_text_or_none, FIELD(ovn.places.north),
      "the same for the Northbound" },
    { 'o', "ovn-filter", "RE", set_regex, FIELD(ovn.regex), "keep flows whose records match" },
    { 0 },
};

/* --help has no room for these. */
static const struct dps_option ovn_rare_options[] = {
    { 0, "private-key", "FILE", dps_set_text, FIELD(ovn.places.keys.private_key), "for ssl:" },
    { 0, "certificate", "FILE", dps_set_text, FIELD(ovn.places.keys.certificate), "for ssl:" },
    { 0, "ca-cert", "FILE", dps_set_text, FIELD(ovn.places.keys.ca_cert), "for ssl:" },
    { 0, "ovn-detrace-path", "DIR", dps_set_text, FIELD(ovn.ignored), "ignored" },
    { 0 },
};

/* The options that ovn-detrace has. */
static const struct dps_option detrace_options[] = {
    { 0, "ovnsb", "DB", dps_set_text_or_none, FIELD(ovn.places.south),
      "a file, or unix:, tcp: or ssl: remotes" },
    { 0, "ovnnb", "DB", dps_set_text_or_none, FIELD(ovn.places.north),
      "the same for the Northbound" },
    { 0, "ovs", NULL, dps_set_flag, FIELD(ovn.wants_interfaces), "name the interfaces of ports" },
    { 0, "ovsdb", "DB", dps_set_text_or_none, FIELD(ovn.vswitch), "the same, from this database" },
    { 0, "no-leader-only", NULL, dps_set_flag, FIELD(ovn.ignored_flag),
      "ignored: any connected member will do" },
    { 'p', "private-key", "FILE", dps_set_text, FIELD(ovn.places.keys.private_key), "for ssl:" },
    { 'c', "certificate", "FILE", dps_set_text, FIELD(ovn.places.keys.certificate), "for ssl:" },
    { 'C', "ca-cert", "FILE", dps_set_text, FIELD(ovn.places.keys.ca_cert), "for ssl:" },
    { 0 },
};

static const struct cli_flow_view views[] = {
    { "summary", DPS_NO_KIND, CLI_FLOWS_DATA, dps_write_flow_summary, dps_write_flow_summary_json,
      .shows_drops = true,
      .about = "Says what is hit and what drops, and where the most flows are.",
      .example = "dpscope flows -i dump.txt summary --json" },
    { "console", DPS_NO_KIND, CLI_FLOWS_CONSOLE, dps_write_flow_console, .options = heat_options,
      .about = "Prints the flows as they are, in colour.",
      .example = "dpscope flows -i dump.txt -f 'drop and packets>0' console -h" },
    { "json", DPS_NO_KIND, CLI_FLOWS_DATA, dps_write_flow_json, dps_write_flow_json,
      .about = "Prints every flow, taken apart, in the JSON of ovs-flowviz.",
      .example = "dpscope flows -i dump.txt json | jq '.[].match'" },
    { "html", DPS_NO_KIND, CLI_FLOWS_PAGE, dps_write_flow_page, .shows_drops = true,
      .about = "Writes one page with search, folding, heat and links along jumps.",
      .example = "dpscope flows -i dump.txt html > flows.html" },
    { "logic", DPS_OPENFLOW, CLI_FLOWS_CONSOLE, dps_write_flow_logic, .options = logic_options,
      .about = "Groups the OpenFlow flows that do the same thing to different values.",
      .example = "dpscope flows -i dump.txt logic -s -h" },
    { "cookie", DPS_OPENFLOW, CLI_FLOWS_CONSOLE, dps_write_flow_cookies,
      .about = "Lists OpenFlow flows by cookie, and within that by table.",
      .example = "dpscope flows -i dump.txt -f 'cookie!=0' cookie" },
    { "tree", DPS_DATAPATH, CLI_FLOWS_CONSOLE, dps_write_flow_tree, .options = heat_options,
      .about = "Follows packets through the datapath from one recirculation to the next.",
      .example = "dpscope flows -i datapath.txt -f drop tree -h" },
    { "graph", DPS_NO_KIND, CLI_FLOWS_DATA, dps_write_flow_graph, dps_write_flow_graph_json,
      .write_page = dps_write_flow_graph_page, .options = graph_options, .takes_one_input = true,
      .shows_drops = true,
      .about = "Draws the jumps between OpenFlow tables, or the passes through the datapath.",
      .example = "dpscope flows -i dump.txt -f 'packets>0' graph --svg > busy.svg" },
    { "drops", DPS_NO_KIND, CLI_FLOWS_CONSOLE, dps_write_flow_drops, dps_write_flow_drops_json,
      .takes_one_input = true, .shows_drops = true,
      .about = "Ranks the causes of lost packets, and lists apart what is rejected or not lost.",
      .example = "ovs-ofctl dump-flows br-int | dpscope flows drops -d" },
    { "trace", DPS_OPENFLOW, CLI_FLOWS_DATA, .run = cli_flows_trace, .operand = " [PACKET]",
      .options = trace_options, .reads_switch = true,
      .about = "Follows a packet through the switch, and says where it ends and why.",
      .example = "dpscope flows -i sosreport.tar.xz trace --from vm1 --to vm2 tcp:22" },
    { "explain", DPS_OPENFLOW, CLI_FLOWS_DATA, .run = cli_flows_explain, .operand = " [UFID|LINE]",
      .options = explain_options, .reads_switch = true,
      .about = "Takes datapath flows back to the rules and OVN objects that made them.",
      .example = "dpscope flows -i sosreport.tar.xz explain" },
    { "owners", DPS_OPENFLOW, CLI_FLOWS_DATA, dps_write_flow_owners, dps_write_flow_owners_json,
      .options = owners_options, .reads_switch = true, .takes_one_input = true,
      .about = "Charges each OpenFlow flow to the ACL, port or other object that caused it.",
      .example = "dpscope flows -i sosreport.tar.xz owners" },
    { "detrace", DPS_NO_KIND, CLI_FLOWS_DATA, .takes_one_input = true, .reads_trace = true,
      .run = cli_flows_detrace, .options = detrace_options,
      .about = "Adds OVN's records to the output of ofproto/trace.",
      .example = "ovs-appctl ofproto/trace br-int in_port=3 | dpscope flows detrace" },
    { "diff", DPS_NO_KIND, CLI_FLOWS_CONSOLE, dps_write_flow_diff, dps_write_flow_diff_json,
      .options = diff_options, .compares = true,
      .about = "Lists the flows that were added, removed or changed, and those that were hit.",
      .example = "dpscope flows -i before.txt -i after.txt diff" },
    { "check", DPS_OPENFLOW, CLI_FLOWS_CONSOLE, dps_write_flow_check, dps_write_flow_check_json,
      .options = check_options, .takes_one_input = true,
      .about = "Finds shadowed and overlapping flows, empty tables and broken conjunctions.",
      .example = "ovs-ofctl dump-flows br0 | dpscope flows check" },
};

static const struct dps_option *input_options(const struct cli_flow_view *view)
{
    if (view && view->reads_switch)
        return switch_inputs;
    if (view && view->takes_one_input)
        return one_input;
    return view && view->compares ? two_inputs : any_inputs;
}

/* Parses options up to the next other word, which is then the first of the operands. */
static int parse_options(struct cli_flows_args *args, char **argv, char ***restp)
{
    const struct cli_flow_view *view = args->chosen;
    struct cli_command command = cli_flows;
    static const struct dps_option none[] = { { 0 } };
    bool is_trace = view && view->reads_trace;
    struct cli_group groups[] = {
        { "Options", view && view->options ? view->options : none, args },
        { NULL, input_options(view), args },
        { NULL, host_options, args, .unlisted = !view || is_trace },
        { NULL, dump_options, args, .unlisted = is_trace },
        { NULL, listing_options, args, .unlisted = view && view->run },
        { NULL, json_options, args, .unlisted = view && !view->write_json && !view->run },
        { NULL, ovn_options, args, .unlisted = !view || view->kind == DPS_DATAPATH || is_trace },
        { NULL, ovn_rare_options, args, .unlisted = true },
    };
    char usage[80];
    if (view) {
        snprintf(args->command_name, sizeof args->command_name, "flows %s", view->name);
        snprintf(usage, sizeof usage, "[OPTIONS]%s", view->operand ?: "");
        command =
            (struct cli_command){ args->command_name, NULL, usage, view->about, view->example };
    }
    struct cli_parser parser = { &command, groups, DPS_COUNT(groups), .takes_command = true };
    int status = cli_parse(&parser, argv);
    *restp = parser.operands;
    return status;
}

static int take_file(struct cli_flows_args *args, const char *word, struct dps_guess *guess)
{
    if (strcmp(word, "-") != 0 && access(word, F_OK) && !strpbrk(word, "/.,")) {
        if (guess->best)
            return cli_flows_misuse(args, "'%s' is no view and no file (did you mean '%s'?)", word,
                                    guess->best);
        return cli_flows_misuse(args, "'%s' is no view and no file", word);
    }
    struct dps_error err;
    return dps_add_text(&args->inputs, word, &err) ? cli_outcome(-ENOMEM, &err) : CLI_PROCEED;
}

static int take_word(struct cli_flows_args *args, const char *word)
{
    struct dps_guess guess = { .typed = word };
    bool is_file = strpbrk(word, "/.") && !strpbrk(word, "=(") && !access(word, F_OK);
    if (args->chosen && args->chosen->operand && !is_file) {
        struct dps_buf *packet = &args->trace.packet;
        dps_buf_puts(packet, packet->len ? "," : "");
        dps_buf_put_slice(packet, dps_ascii_punct_value((char *)word));
        return CLI_PROCEED;
    }
    for (enum dps_flow_kind kind = DPS_OPENFLOW; kind <= DPS_DATAPATH && !args->view.kind; kind++) {
        dps_guess_offer(&guess, dps_flow_kind_name(kind));
        if (!strcmp(word, dps_flow_kind_name(kind))) {
            args->view.kind = kind;
            return CLI_PROCEED;
        }
    }
    for (size_t i = 0; i < DPS_COUNT(views) && !args->chosen; i++) {
        dps_guess_offer(&guess, views[i].name);
        if (!strcmp(word, views[i].name)) {
            args->chosen = &views[i];
            return CLI_PROCEED;
        }
    }
    if (!args->chosen && !strcmp(word, "filter")) {
        args->wants_filter_help = true;
        return CLI_PROCEED;
    }
    return take_file(args, word, &guess);
}

static int check_trace_options(const struct cli_flows_args *args)
{
    const struct cli_trace_args *trace = &args->trace;
    if (!trace->from != !trace->to)
        return cli_flows_misuse(args, "--from and --to go together");
    if (trace->file && (trace->from || trace->packet.len))
        return cli_flows_misuse(args, "choose one of PACKET, --from and --packets");
    if (trace->file && (args->html || trace->shows_all))
        return cli_flows_misuse(args, "--%s is for one packet", args->html ? "html" : "all");
    if (trace->file && !strcmp(trace->file, "-") && dps_names_index(&args->inputs, "-") >= 0)
        return cli_flows_misuse(args, "the flows and the packets cannot both come from stdin");
    return CLI_PROCEED;
}

static int check_combination(struct cli_flows_args *args)
{
    const struct cli_flow_view *view = args->chosen = args->chosen ?: &views[0];
    if (view->kind && args->view.kind && view->kind != args->view.kind)
        return cli_flows_misuse(args, "%s is a view of %s flows", view->name,
                                dps_flow_kind_name(view->kind));
    args->view.kind = args->view.kind ?: view->kind;
    if (args->json && !view->write_json && !view->run)
        return cli_flows_misuse(args, "--json does not go with %s; there is a view json",
                                view->name);
    if (args->json + args->html + args->view.as_svg > 1)
        return cli_flows_misuse(args, "choose one of --json, --html and --svg");
    if (view->run &&
        ((view->reads_trace && args->bridge) || args->filter || args->highlight || args->ovn.regex))
        return cli_flows_misuse(args, "%s takes no filter", view->name);
    if (!args->inputs.n && !args->wants_filter_help && !view->reads_switch && isatty(STDIN_FILENO))
        cli_say("paste a dump and press Ctrl-D, or name one with -i FILE");
    return check_trace_options(args);
}

void cli_flows_args_free(struct cli_flows_args *args)
{
    dps_names_free(&args->inputs);
    dps_names_free(&args->trace.ct_next);
    dps_buf_free(&args->trace.packet);
}

bool cli_is_flow_view(const char *name)
{
    size_t i = 0;
    while (i < DPS_COUNT(views) && strcmp(views[i].name, name) != 0)
        i++;
    return i < DPS_COUNT(views);
}

void cli_put_flow_view_names(struct dps_buf *out)
{
    for (size_t i = 0; i < DPS_COUNT(views); i++)
        dps_buf_printf(out, "%s\n", views[i].name);
}

int cli_flows_parse(struct cli_flows_args *args, char **argv)
{
    /* Like CLI_TABLE_OPTION, this is for the tests, and no part of the manual. */
    args->wants_view_names = argv[1] && !strcmp(argv[1], "--private-views");
    if (args->wants_view_names)
        return CLI_PROCEED;
    int status;
    while ((status = parse_options(args, argv, &argv)) == CLI_PROCEED && *argv) {
        status = take_word(args, *argv);
        if (status != CLI_PROCEED)
            return status;
    }
    return status == CLI_PROCEED ? check_combination(args) : status;
}
