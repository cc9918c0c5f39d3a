/* Reads what dpscope flows is given: dumps, and OVN's databases. */
#include <unistd.h>

#include "cli/flows/run.h"
#include "cli/progress.h"
#include "cli/same_file.h"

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

/* 'input' is [ALIAS,]FILE, but a file's own name may have a comma. */
static int read_input(struct dps_flow_session *session, const char *input, struct dps_error *err)
{
    const char *comma = access(input, F_OK) ? strchr(input, ',') : NULL;
    const char *file = comma ? comma + 1 : input, *path = strcmp(file, "-") ? file : NULL;
    struct dps_loaded text = { 0 };
    int rc =
        cli_declare_input(file, "a dump to be read", err) ?: cli_flows_load_text(&text, path, err);
    struct dps_slice alias = dps_slice_span(input, comma ?: input);
    return rc ?: dps_flow_session_add(session, alias, path, &text, err);
}

int cli_flows_read_inputs(struct cli_flows_run *run, const char *bridge, struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    struct dps_flow_session *session = &run->session;
    *session = (struct dps_flow_session){ cli_warn, show_progress, .kind = args->view.kind };
    cli_progress_start();
    int rc = 0;
    for (size_t i = 0; !rc && i < DPS_MAX(args->inputs.n, 1); i++)
        rc = read_input(session, args->inputs.n ? args->inputs.at[i] : "-", err);
    return rc ?: dps_flow_session_divide(session, bridge, args->chosen->compares, err);
}

bool cli_flows_wants_ovn(const struct cli_flows_run *run)
{
    const struct cli_ovn_args *ovn = &run->args.ovn;
    return ovn->wanted || ovn->places.south || ovn->places.north || ovn->regex;
}

void cli_flows_say_all(dps_names *notices)
{
    DPS_EACH (notice, notices)
        cli_say("%s", *notice);
    dps_names_free(notices);
}

int cli_flows_load_ovn(struct cli_flows_run *run, struct dps_error *err)
{
    const struct dps_ovn_places *places = &run->args.ovn.places;
    const struct dps_ovsdb_keys *keys = &places->keys;
    dps_names notices = { 0 };
    int rc = cli_declare_ovn_databases(places->south, places->north, err);
    rc = rc ?: cli_declare_tls_files(keys->certificate, keys->private_key, keys->ca_cert, err);
    rc = rc ?: dps_ovn_load(&run->ovn, places, &notices, err);
    cli_flows_say_all(&notices);
    return rc;
}
