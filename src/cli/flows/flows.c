/* dpscope flows: takes the inputs through the steps of a flow session, and writes one view. */
#include <unistd.h>

#include "base/ascii_punct.h"
#include "base/file.h"
#include "cli/flows/args.h"
#include "cli/progress.h"
#include "cli/same_file.h"
#include "ovs/flow/assets.h"
#include "ovs/flow/session/session.h"
#include "ovs/flow/view/detrace.h"
#include "render/text.h"

/* So much of a long filter is shown before the place that is wrong, and after it. */
#define CONTEXT_BYTES 60

struct flows_run {
    struct cli_flows_args args;
    struct dps_filter *filter;
    struct dps_theme theme;
    struct dps_flow_session session;
    struct dps_ovn ovn;
    bool lacks_second_dump;
};

static void point_at(const char *text, size_t place)
{
    size_t start = place - DPS_MIN(place, CONTEXT_BYTES);
    char shown[2 * CONTEXT_BYTES + 1] = { 0 };
    for (size_t i = 0; i + 1 < sizeof shown && text[start + i]; i++)
        shown[i] = dps_is_one_of(text[start + i], "\t\r\n") ? ' ' : text[start + i];

    struct dps_buf lines = { 0 };
    dps_buf_puts(&lines, "  ");
    dps_text_put(&lines, shown);
    dps_buf_puts(&lines, "\n  ");
    shown[place - start] = '\0';
    dps_buf_repeat(&lines, " ", dps_text_width(shown));
    dps_buf_puts(&lines, "^\nSee 'dpscope flows filter'.\n");
    dps_write_all(STDERR_FILENO, lines.data, lines.len);
    dps_buf_free(&lines);
}

static int compile(const char *option, const char *text, struct dps_filter **filterp)
{
    struct dps_error err;
    size_t place;
    int rc = text ? dps_filter_compile(text, filterp, &place, &err) : 0;
    if (rc != -EINVAL)
        return rc ? cli_outcome(rc, &err) : CLI_PROCEED;
    cli_say("%s: %s", option, err.text);
    point_at(text, place);
    return CLI_MISUSED;
}

static void warn_of_unknown_key(struct dps_slice key, const char *nearest)
{
    if (nearest)
        cli_say("warning: no flow has '%.*s' (did you mean '%s'?)", DPS_SLICE_ARGS(key), nearest);
    else
        cli_say("warning: no flow has '%.*s'", DPS_SLICE_ARGS(key));
}

static void show_progress(double share)
{
    if (share == 1)
        cli_progress_clear();
    else if (cli_progress_due())
        cli_progress_show(share);
}

/* 'path' is NULL for the standard input.  Frees 'text' after a failure. */
static int load_text(struct dps_loaded *text, const char *path, struct dps_error *err)
{
    int rc = path ? dps_load_path(text, path, DPS_MAX_INPUT_BYTES, err)
                  : dps_load_fd(text, STDIN_FILENO, "stdin", DPS_MAX_INPUT_BYTES, err);
    if (rc)
        dps_loaded_free(text);
    return rc;
}

/* 'input' is [ALIAS,]FILE, but a file's own name may have a comma. */
static int read_input(struct dps_flow_session *session, const char *input, struct dps_error *err)
{
    const char *comma = access(input, F_OK) ? strchr(input, ',') : NULL;
    const char *file = comma ? comma + 1 : input, *path = strcmp(file, "-") ? file : NULL;
    struct dps_loaded text = { 0 };
    int rc = cli_declare_input(file, "a dump to be read", err) ?: load_text(&text, path, err);
    struct dps_slice alias = dps_slice_span(input, comma ?: input);
    return rc ?: dps_flow_session_add(session, alias, path, &text, err);
}

static int load_theme(struct flows_run *run, bool color, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    char usual[PATH_MAX];
    const char *path = args->style && !args->config ? dps_theme_usual_file(usual) : args->config;
    int rc = cli_declare_input(path, "a style file", err);
    enum cli_flow_medium medium = args->html ? CLI_FLOWS_PAGE : args->chosen->medium;
    if (rc || medium == CLI_FLOWS_DATA)
        return rc;
    run->theme.medium = medium == CLI_FLOWS_PAGE ? DPS_HTML : DPS_CONSOLE;
    args->view.theme = color || medium == CLI_FLOWS_PAGE ? &run->theme : NULL;
    return dps_theme_load(&run->theme, path, args->style, cli_say, err);
}

static void say_all(dps_names *notices)
{
    DPS_EACH (notice, notices)
        cli_say("%s", *notice);
    dps_names_free(notices);
}

static int load_ovn(struct flows_run *run, struct dps_error *err)
{
    const struct dps_ovn_places *places = &run->args.ovn.places;
    const struct dps_ovsdb_keys *keys = &places->keys;
    dps_names notices = { 0 };
    int rc = cli_declare_ovn_databases(places->south, places->north, err);
    rc = rc ?: cli_declare_tls_files(keys->certificate, keys->private_key, keys->ca_cert, err);
    rc = rc ?: dps_ovn_load(&run->ovn, places, &notices, err);
    say_all(&notices);
    return rc;
}

static int load_interfaces(const struct cli_ovn_args *args, struct dps_interfaces *interfaces,
                           struct dps_error *err)
{
    dps_interfaces_init(interfaces, &args->places.keys);
    dps_names notices = { 0 };
    int rc = dps_ovsdb_load_noting(&interfaces->db, args->vswitch ?: "unix:db.sock", &notices, err);
    say_all(&notices);
    return rc ?: dps_interfaces_index(interfaces, err);
}

/* Takes the steps that follow the division into bridges. */
static int analyse(struct flows_run *run, struct dps_error *err)
{
    struct dps_flow_session *session = &run->session;
    struct dps_filter *highlight = run->args.view.highlight;
    const struct cli_ovn_args *ovn = &run->args.ovn;
    if (ovn->wanted || ovn->places.south || ovn->places.north || ovn->regex)
        session->ovn = &run->ovn;
    /* A datapath's flows have no cookies, but those that drop may carry one in their actions. */
    if (session->ovn && session->kind == DPS_DATAPATH &&
        (ovn->regex || !run->args.chosen->shows_drops))
        return dps_reject(err, -EINVAL, "OVN names go by cookies, which datapath flows lack");

    int rc = session->ovn ? load_ovn(run, err) : 0;
    if (run->args.chosen->shows_drops || dps_filter_asks_for_drops(run->filter) ||
        dps_filter_asks_for_drops(highlight))
        rc = rc ?: dps_flow_session_find_drops(session, err);
    const dps_dumps *dumps = &session->dumps;
    DPS_EACH (dump, dumps)
        rc = rc ?: dps_filter_select(run->filter, dump, err);
    rc = rc ?: dps_filter_check_keys(run->filter, dumps->at, dumps->n, warn_of_unknown_key, err);
    rc = rc ?: dps_filter_check_keys(highlight, dumps->at, dumps->n, warn_of_unknown_key, err);
    if (rc || !session->ovn || session->kind == DPS_DATAPATH)
        return rc;
    rc = dps_flow_session_find_owners(session, ovn->regex, err);
    if (rc == -EINVAL)
        dps_error_prefix(err, "--ovn-filter");
    return rc;
}

static int show_flows(struct flows_run *run, struct dps_output *out, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    const struct cli_flow_view *chosen = args->chosen;
    struct dps_flow_session *session = &run->session;
    *session = (struct dps_flow_session){ cli_warn, show_progress, .kind = args->view.kind };
    out->color = cli_use_color(args->color, out->fd);
    int rc = load_theme(run, out->color, err);
    cli_progress_start();
    for (size_t i = 0; !rc && i < DPS_MAX(args->inputs.n, 1); i++)
        rc = read_input(session, args->inputs.n ? args->inputs.at[i] : "-", err);
    rc = rc ?: dps_flow_session_divide(session, args->bridge, chosen->compares, err);
    run->lacks_second_dump = !rc && !session->dumps.n;
    if (rc || run->lacks_second_dump || (rc = analyse(run, err)))
        return rc;

    struct dps_flow_view *view = &args->view;
    view->kind = session->kind;
    view->dumps = session->dumps.at;
    view->n_dumps = session->dumps.n;
    view->drops = session->drops.at;
    view->ovn = session->ovn;
    view->owners = session->owners.at;
    view->by_cookie |= session->owners.n > 0;
    view->is_in_pairs = chosen->compares;
    view->filtered = run->filter || args->ovn.regex;
    view->width = chosen->medium == CLI_FLOWS_PAGE || args->html ? 0 : cli_terminal_width(out->fd);
    view->warn = cli_say;
    if (args->json)
        return chosen->write_json(view, out, err);
    return (args->html ? chosen->write_page : chosen->write)(view, out, err);
}

static int show_trace(struct flows_run *run, struct dps_output *out, struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    const char *file = args->inputs.n ? args->inputs.at[0] : "-";
    const char *path = strcmp(file, "-") ? file : NULL, *place = path ?: "stdin";
    struct dps_loaded text = { 0 };
    struct dps_interfaces interfaces = { 0 };
    int rc = cli_declare_input(file, "a trace to be read", err);
    rc = rc ?: cli_declare_input(args->ovn.vswitch, "the switch's database", err);
    rc = rc ?: load_ovn(run, err);
    if (args->ovn.wants_interfaces || args->ovn.vswitch)
        rc = rc ?: load_interfaces(&args->ovn, &interfaces, err);
    rc = rc ?: load_text(&text, path, err);
    if (!rc) {
        struct dps_detrace trace = { { text.text, dps_ascii_punct_file(text.text, text.len) },
                                   &interfaces };
        rc = (args->json ? dps_write_detrace_json : dps_write_detrace)(&trace, &run->ovn, out, err);
        if (!rc && trace.text.len && !trace.cookies.keys.n)
            cli_say("%s has no cookie (expected the output of ofproto/trace on OVN's bridge)",
                    place);
        dps_warn_of_unknown_cookies(place, trace.n_unknown, trace.cookies.keys.n, cli_warn);
        dps_intern_free(&trace.cookies);
        dps_loaded_free(&text);
    }
    dps_interfaces_free(&interfaces);
    return rc;
}

static int execute(struct flows_run *run)
{
    struct dps_error err;
    struct dps_output out;
    int rc = dps_output_open(&out, NULL, &err);
    if (run->args.wants_filter_help)
        dps_buf_puts(&out.buf, dps_asset_filter_txt);
    else if (run->args.wants_view_names)
        cli_put_flow_view_names(&out.buf);
    else if (!rc && run->args.chosen->reads_trace)
        rc = show_trace(run, &out, &err);
    else if (!rc)
        rc = show_flows(run, &out, &err);
    int status = cli_outcome(cli_finish_output(&out, rc, &err), &err);
    if (run->lacks_second_dump)
        return cli_misuse(&cli_flows, "diff takes two inputs, -i BEFORE -i AFTER, or one that "
                                      "dumps a bridge twice");
    DPS_EACH (input, &run->session.inputs)
        status = run->args.strict && input->damages.n ? CLI_FAILED : status;
    return status;
}

static int run_flows(const struct cli_command *command, char **argv)
{
    struct flows_run run = { 0 };
    int status = cli_flows_parse(&run.args, argv);
    if (status == CLI_PROCEED)
        status = compile("--filter", run.args.filter, &run.filter);
    if (status == CLI_PROCEED)
        status = compile("--highlight", run.args.highlight, &run.args.view.highlight);
    if (status == CLI_PROCEED)
        status = execute(&run);

    dps_flow_session_free(&run.session);
    dps_ovn_free(&run.ovn);
    dps_theme_free(&run.theme);
    dps_filter_free(run.filter);
    dps_filter_free(run.args.view.highlight);
    dps_names_free(&run.args.inputs);
    return status;
}

const struct cli_command cli_flows = {
    .name = "flows",
    .summary = "make sense of a dump of Open vSwitch flows",
    .usage = "[-i FILE]... [OPTIONS] [openflow|datapath] [VIEW]",
    .about = "Reads dumps of Open vSwitch flows, also pasted, wrapped or compressed ones.\n\n"
             "Views ('dpscope flows VIEW --help' has more options, such as -d for OVN):\n"
             "  of any flows        summary (default), drops, diff, graph, console, json, html\n"
             "  of OpenFlow flows   logic, cookie, check\n"
             "  of datapath flows   tree\n"
             "  of an OVN trace     detrace",
    .example = "dpscope flows -i br-int.txt -f 'drop and packets>0' logic -s",
    .run = run_flows,
};
