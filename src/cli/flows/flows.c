#include "cli/flows/flows.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/same_file.h"
#include "ovs/flow/assets.h"
#include "render/text.h"

/* So much of a long filter is shown before the place that is wrong, and after it. */
#define CONTEXT_BYTES 60

struct flows_run {
    struct cli_flows_args args;
    struct dps_filter *filter;
    struct dps_theme theme;
    cli_dumps inputs, dumps;
    DPS_ARRAY(struct dps_drop_list) drops; /* By dump, if anything asks for them. */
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

static void tell_unknown_key(struct dps_slice key, const char *nearest)
{
    if (nearest)
        cli_say("warning: no flow has '%.*s' (did you mean '%s'?)", DPS_SLICE_ARGS(key), nearest);
    else
        cli_say("warning: no flow has '%.*s'", DPS_SLICE_ARGS(key));
}

static int select_flows(struct flows_run *run, struct dps_error *err)
{
    const cli_dumps *dumps = &run->dumps;
    size_t n_flows = 0;
    int rc = 0;
    for (size_t i = 0; !rc && i < dumps->n; i++) {
        rc = dps_filter_select(run->filter, &dumps->at[i], err);
        n_flows += dumps->at[i].flows.n;
    }
    struct dps_filter *filters[] = { run->filter, run->args.view.highlight };
    for (size_t i = 0; !rc && n_flows && i < DPS_COUNT(filters); i++)
        rc = dps_filter_check_keys(filters[i], dumps->at, dumps->n, tell_unknown_key, err);
    return rc;
}

static int load_theme(struct flows_run *run, bool color, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    char usual[PATH_MAX];
    const char *path = args->config ?: args->style ? dps_theme_usual_file(usual) : NULL;
    int rc = cli_declare_input(path, "a style file", err);
    enum cli_flow_medium medium = args->html ? CLI_FLOWS_PAGE : args->chosen->medium;
    if (rc || medium == CLI_FLOWS_DATA)
        return rc;
    run->theme.medium = medium == CLI_FLOWS_PAGE ? DPS_HTML : DPS_CONSOLE;
    args->view.theme = color || medium == CLI_FLOWS_PAGE ? &run->theme : NULL;
    return dps_theme_load(&run->theme, path, args->style, cli_say, err);
}

/* A datapath's flows have no cookies, but those that drop may carry one in their actions. */
static int load_names(struct flows_run *run, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    if (!cli_ovn_is_wanted(&args->ovn))
        return 0;
    if (args->view.kind == DPS_DATAPATH && (args->ovn.regex || !args->chosen->shows_drops))
        return dps_reject(err, -EINVAL, "OVN names go by cookies, which datapath flows lack");
    args->view.ovn = &args->ovn.databases;
    return cli_ovn_load(&args->ovn, err);
}

static int find_drops(struct flows_run *run, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    if (!args->chosen->shows_drops && !dps_filter_asks_for_drops(run->filter) &&
        !dps_filter_asks_for_drops(args->view.highlight))
        return 0;
    if (!dps_array_reserve(&run->drops, run->dumps.n))
        return dps_no_memory(err);
    args->view.drops = run->drops.at;
    const struct dps_drop_opts opts = { args->view.ovn };
    int rc = 0;
    for (size_t i = 0; !rc && i < run->dumps.n; i++)
        rc = dps_find_drops(&run->drops.at[run->drops.n++], &run->dumps.at[i], &opts, err);
    return rc;
}

static int find_owners(struct flows_run *run, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    if (!args->view.ovn || args->view.kind == DPS_DATAPATH)
        return 0;
    int rc = cli_ovn_resolve(&args->ovn, run->dumps.at, run->dumps.n, err);
    args->view.owners = args->ovn.owners.at;
    args->view.by_cookie = true;
    return rc;
}

static int show(struct flows_run *run, struct dps_output *out, struct dps_error *err)
{
    struct cli_flows_args *args = &run->args;
    struct dps_flow_view *view = &args->view;
    if (args->chosen->reads_trace)
        return cli_ovn_detrace(&args->ovn, args->inputs.n ? args->inputs.at[0] : "-", args->json,
                               out, err);
    out->color = cli_use_color(args->color, out->fd);
    int rc = load_theme(run, out->color, err);
    rc = rc ?: cli_flows_read(&args->inputs, &view->kind, &run->inputs, err);
    rc = rc ?: cli_flows_divide(args, &run->inputs, &run->dumps, err);
    if (!rc && !run->dumps.n) {
        run->lacks_second_dump = true;
        return 0;
    }
    rc = rc ?: load_names(run, err);
    rc = rc ?: find_drops(run, err);
    rc = rc ?: select_flows(run, err);
    rc = rc ?: find_owners(run, err);
    if (rc)
        return rc;

    view->dumps = run->dumps.at;
    view->n_dumps = run->dumps.n;
    view->is_in_pairs = args->chosen->compares;
    view->filtered = run->filter || args->ovn.regex;
    view->width =
        args->chosen->medium == CLI_FLOWS_PAGE || args->html ? 0 : cli_terminal_width(out->fd);
    view->warn = cli_say;
    const struct cli_flow_view *chosen = args->chosen;
    return (args->json   ? chosen->write_json
            : args->html ? chosen->write_page
                         : chosen->write)(view, out, err);
}

static int execute(struct flows_run *run)
{
    struct dps_error err;
    struct dps_output out;
    int rc = dps_output_open(&out, NULL, &err);
    if (run->args.wants_filter_help)
        dps_buf_puts(&out.buf, dps_asset_filter_txt);
    else if (!rc)
        rc = show(run, &out, &err);
    int status = cli_outcome(cli_finish_output(&out, rc, &err), &err);
    if (run->lacks_second_dump)
        return cli_misuse(&cli_flows, "diff takes two inputs, -i BEFORE -i AFTER, or one that "
                                      "dumps a bridge twice");
    for (size_t i = 0; run->args.strict && i < run->inputs.n; i++)
        status = run->inputs.at[i].damages.n ? CLI_FAILED : status;
    return status;
}

static void free_dumps(cli_dumps *dumps)
{
    DPS_EACH (dump, dumps)
        dps_dump_free(dump);
    dps_array_free(dumps);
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

    free_dumps(&run.dumps);
    free_dumps(&run.inputs);
    DPS_EACH (list, &run.drops)
        dps_drop_list_free(list);
    dps_array_free(&run.drops);
    cli_ovn_free(&run.args.ovn);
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
