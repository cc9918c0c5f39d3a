/* Reads what dpscope flows is given: dumps, bundles, and OVN's databases. */
#include <unistd.h>

#include "base/safe_open.h"
#include "cli/flows/bundles.h"
#include "cli/flows/live.h"
#include "cli/progress.h"
#include "cli/same_file.h"
#include "ovs/flow/bundle/report.h"
#include "ovs/flow/trace_text/trace_text.h"

static void show_progress(double share)
{
    if (share == 1)
        cli_progress_clear();
    else if (cli_progress_due())
        cli_progress_show(share);
}

int cli_flows_load_text(struct dps_loaded *text, const char *path, struct dps_error *err)
{
    int rc = path ? dps_load_path(text, path, DPS_MAX_INPUT_BYTES, err)
                  : dps_load_fd(text, STDIN_FILENO, "stdin", DPS_MAX_INPUT_BYTES, err);
    if (rc)
        dps_loaded_free(text);
    return rc;
}

/* Takes '*text' over. */
static int keep_trace_text(struct cli_flows_run *run, const char *path, struct dps_loaded *text,
                           struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    run->trace_text = *text;
    run->trace_text_path = path;
    bool has_packet = args->trace.packet.len || args->trace.file || args->trace.from;
    if (args->inputs.n < 2 && !has_packet &&
        dps_word_in(dps_slice_of(args->chosen->name), "summary drops trace"))
        return CLI_FLOWS_READ_TRACE_TEXT;
    return dps_reject(err, -EBADMSG,
                      "%.300s is the output of ofproto/trace, not a dump of flows (give it alone, "
                      "with no view, to see where its packet ends)",
                      path ?: "stdin");
}

/* One of OVN's databases counts as if its option had named it.  Takes '*text' over. */
static int keep_database(struct cli_flows_run *run, const char *name, bool is_south,
                         struct dps_loaded *text, struct dps_error *err)
{
    struct dps_ovn_places *places = &run->args.ovn.places;
    const char **place = is_south ? &places->south : &places->north;
    if (*place) {
        dps_loaded_free(text);
        return dps_reject(err, -EINVAL, "%.300s is a second %s database, after %.300s", name,
                          is_south ? "Southbound" : "Northbound", *place);
    }
    *place = name;
    *(is_south ? &places->south_text : &places->north_text) = dps_loaded_slice(text);
    *(is_south ? &run->south_text : &run->north_text) = *text;
    return 0;
}

/* 'path' is NULL for the standard input. */
static int read_fd(struct cli_flows_run *run, struct dps_slice alias, const char *path, int fd,
                   struct dps_error *err)
{
    const struct dps_load load = { path ?: "stdin", DPS_MAX_INPUT_BYTES, err };
    struct dps_loaded text;
    bool is_bundle;
    int rc = dps_load_unless_bundle(&text, fd, &is_bundle, &load);
    enum dps_ovsdb_kind kind =
        rc ? DPS_OVSDB_NO_FILE : dps_ovsdb_kind_of_file(dps_loaded_slice(&text));
    if (!is_bundle && (kind == DPS_OVSDB_SOUTHBOUND || kind == DPS_OVSDB_NORTHBOUND))
        return keep_database(run, load.name, kind == DPS_OVSDB_SOUTHBOUND, &text, err);
    if (!rc && !is_bundle && dps_is_trace_text(dps_loaded_slice(&text)))
        return keep_trace_text(run, path, &text, err);
    if (!rc && !is_bundle)
        return dps_flow_session_add(&run->session, alias, path, &text, err);
    rc = rc ?: cli_flows_read_bundle(run, alias, path, fd, dps_loaded_slice(&text), err);
    dps_loaded_free(&text);
    return rc;
}

/* 'input' is [ALIAS,]FILE, but a file's own name may have a comma. */
static int read_input(struct cli_flows_run *run, const char *input, struct dps_error *err)
{
    const char *comma = access(input, F_OK) ? strchr(input, ',') : NULL;
    const char *file = comma ? comma + 1 : input;
    struct dps_slice alias = dps_slice_span(input, comma ?: input);
    int rc = cli_declare_input(file, "a dump to be read", err);
    if (rc || !strcmp(file, "-"))
        return rc ?: read_fd(run, alias, NULL, STDIN_FILENO, err);
    int fd = dps_safe_open(AT_FDCWD, file, O_RDONLY, 0, err);
    if (fd < 0)
        return fd;
    rc = read_fd(run, alias, file, fd, err);
    close(fd);
    return rc;
}

/* A file that has only ports or groups adds to another input, and does not count. */
static int check_input_count(struct cli_flows_run *run, struct dps_error *err)
{
    const struct cli_flow_view *view = run->args.chosen;
    int rc = 0;
    if (view->takes_one_input && run->session.n_hosts > 1)
        rc = dps_reject(err, -EINVAL, "%s takes one input", view->name);
    else if (view->compares && run->session.n_hosts > 2)
        rc = dps_reject(err, -EINVAL, "%s takes two inputs: -i BEFORE -i AFTER", view->name);
    run->is_misused = rc;
    return rc;
}

int cli_flows_read_inputs(struct cli_flows_run *run, const char *bridge, struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    struct dps_flow_session *session = &run->session;
    session->warn = cli_warn;
    session->progress = show_progress;
    session->kind = args->view.kind;
    session->accepts_groups = args->chosen->write == dps_write_flow_summary ||
                              args->chosen->write == dps_write_flow_drops;
    cli_progress_start();
    int rc = 0;
    if (!args->inputs.n)
        rc = cli_flows_wants_switch(run) ? cli_flows_read_switch(run, err)
                                         : read_input(run, "-", err);
    for (size_t i = 0; !rc && i < args->inputs.n; i++)
        rc = read_input(run, args->inputs.at[i], err);
    if (!rc && args->host && !run->bundles.n)
        return dps_reject(err, -EINVAL,
                          "--host chooses in a directory or an archive (in a paste, "
                          "use --bridge HOST/BRIDGE)");
    if (!rc && !session->inputs.n && run->bundles.n)
        return dps_bundle_refuse(run->bundles.at, session->kind, err);
    if (!rc && !session->inputs.n)
        return dps_reject(err, -EBADMSG,
                          "%.300s is an OVSDB file, and has no flows (add the output of ovs-ofctl "
                          "dump-flows with another -i)",
                          args->ovn.places.south ?: args->ovn.places.north);
    if (!rc && cli_flows_follows_packets(run))
        rc = dps_flow_session_join_bundle(session, err);
    rc = rc ?: dps_flow_session_divide(session, bridge, args->chosen->compares, err);
    return rc ?: check_input_count(run, err) ?: cli_flows_finish_bundles(run, err);
}

bool cli_flows_wants_ovn(const struct cli_flows_run *run)
{
    const struct cli_ovn_args *ovn = &run->args.ovn;
    return run->has_ovn || ovn->wanted || ovn->places.south || ovn->places.north || ovn->regex;
}

void cli_flows_say_all(dps_names *notices)
{
    DPS_EACH (notice, notices)
        cli_say("%s", *notice);
    dps_names_free(notices);
}

int cli_flows_load_ovn_from(struct cli_flows_run *run, const struct dps_ovn_places *places,
                            struct dps_error *err)
{
    const struct dps_ovsdb_keys *keys = &places->keys;
    dps_names notices = { 0 };
    int rc = cli_declare_ovn_databases(places->south, places->north, err);
    rc = rc ?: cli_declare_tls_files(keys->certificate, keys->private_key, keys->ca_cert, err);
    rc = rc ?: dps_ovn_load(&run->ovn, places, &notices, err);
    cli_flows_say_all(&notices);
    if (rc) {
        dps_ovn_free(&run->ovn);
        run->ovn = (struct dps_ovn){ 0 };
    }
    run->has_ovn = !rc;
    return rc;
}

int cli_flows_load_ovn(struct cli_flows_run *run, struct dps_error *err)
{
    return run->has_ovn ? 0 : cli_flows_load_ovn_from(run, &run->args.ovn.places, err);
}
