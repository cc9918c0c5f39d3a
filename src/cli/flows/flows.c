/* dpscope flows: takes the inputs through the steps of a flow session, and writes one view. */
#include <unistd.h>

#include "base/file.h"
#include "cli/flows/run.h"
#include "cli/flows/trace_text.h"
#include "cli/same_file.h"
#include "ovs/flow/assets.h"
#include "render/text.h"

/* So much of a long filter is shown before the place that is wrong, and after it. */
#define CONTEXT_BYTES 60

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

static int load_theme(struct cli_flows_run *run, bool color, struct dps_error *err)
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

/* Takes the steps that follow the division into bridges. */
static int analyse(struct cli_flows_run *run, struct dps_error *err)
{
    struct dps_flow_session *session = &run->session;
    struct dps_filter *highlight = run->args.view.highlight;
    const struct cli_ovn_args *ovn = &run->args.ovn;
    if (cli_flows_wants_ovn(run))
        session->ovn = &run->ovn;
    /* A datapath's flows have no cookies, but those that drop may carry one in their actions. */
    if (session->ovn && session->kind == DPS_DATAPATH &&
        (ovn->regex || !run->args.chosen->shows_drops))
        return dps_reject(err, -EINVAL, "OVN names go by cookies, which datapath flows lack");

    int rc = session->ovn ? cli_flows_load_ovn(run, err) : 0;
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

static int show_flows(struct cli_flows_run *run, struct dps_output *out, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    const struct cli_flow_view *chosen = args->chosen;
    struct dps_flow_session *session = &run->session;
    out->color = cli_use_color(args->color, out->fd);
    int rc = load_theme(run, out->color, err);
    rc = rc ?: cli_flows_read_inputs(run, args->bridge, err);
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

static int execute(struct cli_flows_run *run)
{
    struct dps_error err;
    struct dps_output out;
    int rc = dps_output_open(&out, NULL, &err);
    if (run->args.wants_filter_help)
        dps_buf_puts(&out.buf, dps_asset_filter_txt);
    else if (run->args.wants_view_names)
        cli_put_flow_view_names(&out.buf);
    else if (!rc && run->args.chosen->run)
        rc = run->args.chosen->run(run, &out, &err);
    else if (!rc)
        rc = show_flows(run, &out, &err);
    if (rc == CLI_FLOWS_READ_TRACE_TEXT)
        rc = cli_flows_show_trace_text(run, &run->trace_text, run->trace_text_path, &out, &err);
    rc = cli_finish_output(&out, rc, &err);
    if (run->is_misused)
        return cli_flows_misuse(&run->args, "%s", err.text);
    int status = cli_outcome(rc, &err);
    if (run->lacks_second_dump)
        return cli_flows_misuse(&run->args,
                                "diff takes two inputs, -i BEFORE -i AFTER, or one that "
                                "dumps a bridge twice");
    DPS_EACH (input, &run->session.inputs)
        status = run->args.strict && input->damages.n ? CLI_FAILED : status;
    return status;
}

static int run_flows(const struct cli_command *command, char **argv)
{
    struct cli_flows_run run = { 0 };
    int status = cli_flows_parse(&run.args, argv);
    if (status == CLI_PROCEED)
        status = compile("--filter", run.args.filter, &run.filter);
    if (status == CLI_PROCEED)
        status = compile("--highlight", run.args.highlight, &run.args.view.highlight);
    if (status == CLI_PROCEED)
        status = execute(&run);

    dps_flow_session_free(&run.session);
    DPS_EACH (bundle, &run.bundles)
        dps_bundle_free(bundle);
    dps_array_free(&run.bundles);
    dps_loaded_free(&run.trace_text);
    dps_loaded_free(&run.south_text);
    dps_loaded_free(&run.north_text);
    dps_ovn_free(&run.ovn);
    dps_theme_free(&run.theme);
    dps_filter_free(run.filter);
    dps_filter_free(run.args.view.highlight);
    cli_flows_args_free(&run.args);
    return status;
}

const struct cli_command cli_flows = {
    .name = "flows",
    .summary = "make sense of a dump of Open vSwitch flows",
    .usage = "[-i FILE]... [OPTIONS] [openflow|datapath] [VIEW]",
    .about = "Reads dumps of Open vSwitch flows, also pasted, wrapped or compressed ones,\n"
             "and bundles: a sos report, a must-gather, or another archive or directory.\n\n"
             "Views ('dpscope flows VIEW --help' has more options, such as -d for OVN):\n"
             "  of any flows        summary (default), drops, diff, graph, console, json, html\n"
             "  of OpenFlow flows   logic, cookie, check, owners, trace\n"
             "  of datapath flows   tree, explain\n"
             "  of an OVN trace     detrace",
    .example = "dpscope flows -i br-int.txt -f 'drop and packets>0' logic -s",
    .run = run_flows,
};
