#include "cli/flows/bundles.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/progress.h"
#include "ovs/flow/bundle/report.h"
#include "render/wrap.h"

/* Prints the notices as paragraphs, and frees them. */
static void say_wrapped(dps_names *notices)
{
    struct dps_buf text = { 0 };
    DPS_EACH (notice, notices)
        dps_wrap_paragraph(&text, "dpscope: ", *notice, DPS_PAGE_WIDTH, 2);
    cli_progress_clear();
    dps_write_all(STDERR_FILENO, text.data, text.len);
    dps_buf_free(&text);
    dps_names_free(notices);
}

bool cli_flows_follows_packets(const struct cli_flows_run *run)
{
    return run->args.chosen->run == cli_flows_trace || run->args.chosen->run == cli_flows_explain;
}

/* The views that print flows as they are, or compare them, add OVN's names only if asked. */
static bool can_use_ovn(const struct cli_flows_run *run)
{
    const struct cli_flows_args *args = &run->args;
    return !dps_word_in(dps_slice_of(args->chosen->name), "console json tree diff check") ||
           cli_flows_wants_ovn(run) || dps_filter_asks_for_drops(run->filter) ||
           dps_filter_asks_for_drops(args->view.highlight);
}

static uint64_t wanted_subjects(const struct cli_flows_run *run)
{
    const struct dps_flow_session *session = &run->session;
    const struct dps_ovn_places *places = &run->args.ovn.places;
    uint64_t wanted = 0;
    if (session->kind != DPS_DATAPATH)
        wanted |= DPS_SUBJECT(FLOWS) | DPS_SWITCH_CONFIG;
    if (session->kind != DPS_OPENFLOW || session->keeps_datapaths)
        wanted |= DPS_SUBJECT(DATAPATH_FLOWS);
    if (cli_flows_follows_packets(run) && !session->keeps_datapaths)
        wanted |= DPS_SUBJECT(CONNTRACK);
    if (can_use_ovn(run) && !places->south)
        wanted |= DPS_SUBJECT(SOUTHBOUND);
    if (can_use_ovn(run) && !places->north)
        wanted |= DPS_SUBJECT(NORTHBOUND);
    return wanted;
}

/* Only a paste can have two states of a bridge, since of separate dumps just one is used. */
static bool may_have_two_states(const struct dps_bundle *bundle)
{
    DPS_EACH (file, &bundle->files) {
        if (file->is_used && file->has_commands && file->subjects & DPS_ANY_FLOWS)
            return true;
    }
    return false;
}

int cli_flows_read_bundle(struct cli_flows_run *run, struct dps_slice alias, const char *path,
                          int fd, struct dps_slice head, struct dps_error *err)
{
    struct dps_flow_session *session = &run->session;
    const struct dps_bundle fresh = { path ?: "stdin",      run->args.host,
                                      wanted_subjects(run), .prefers_openflow = !session->kind,
                                      .warn = cli_warn,     .progress = session->progress };
    if (!dps_array_push(&run->bundles, fresh))
        return dps_no_memory(err);
    struct dps_bundle *bundle = &run->bundles.at[run->bundles.n - 1];
    int rc = dps_bundle_read(bundle, fd, head, err);
    if (rc)
        return rc;

    enum dps_flow_kind kind = session->kind;
    if (!kind && bundle->found & DPS_ANY_FLOWS)
        kind = bundle->found & DPS_SUBJECT(FLOWS) ? DPS_OPENFLOW : DPS_DATAPATH;
    bool has_flows =
        bundle->found & (kind == DPS_DATAPATH ? DPS_SUBJECT(DATAPATH_FLOWS) : DPS_SUBJECT(FLOWS));
    /* A bundle may bring only the databases for the flows of another input. */
    bool is_addition = run->args.inputs.n > 1 && !run->args.chosen->compares &&
                       bundle->found & DPS_SUBJECT(SOUTHBOUND);
    if (!has_flows && !is_addition)
        return dps_bundle_refuse(bundle, kind, err);
    if (run->args.chosen->compares && run->args.inputs.n < 2 && !may_have_two_states(bundle)) {
        run->is_misused = true;
        return dps_reject(err, -EINVAL, "diff takes two inputs: -i BEFORE -i AFTER");
    }
    for (const struct dps_bundle *other = run->bundles.at; other < bundle; other++) {
        if (has_flows && other->found & DPS_ANY_FLOWS && cli_flows_follows_packets(run))
            return dps_reject(err, -EINVAL,
                              "%s works on one host, but both %.200s and %.200s have flows",
                              run->args.chosen->name, other->name, bundle->name);
    }

    dps_names notices = { 0 };
    dps_bundle_describe(bundle, &notices);
    say_wrapped(&notices);
    if (!has_flows)
        return 0;
    const struct dps_bundle_file *conntrack = dps_bundle_find(bundle, DPS_SUBJECT_CONNTRACK);
    if (conntrack)
        run->conntrack = dps_loaded_slice(&conntrack->text);
    session->kind = kind;
    return dps_flow_session_add_bundle(session, alias, path, err)
               ?: dps_bundle_hand_over(bundle, session, err);
}

/* The databases of one bundle do not name the flows of another, except for an older state. */
static struct dps_bundle *find_databases(struct cli_flows_run *run, dps_names *notices)
{
    struct dps_bundle *found = NULL;
    size_t n_found = 0;
    DPS_EACH (bundle, &run->bundles) {
        if (dps_bundle_find(bundle, run->args.ovn.places.south ? DPS_SUBJECT_NORTHBOUND
                                                               : DPS_SUBJECT_SOUTHBOUND)) {
            found = bundle;
            n_found++;
        }
    }
    size_t n_with_flows = 0;
    DPS_EACH (bundle, &run->bundles)
        n_with_flows += !!(bundle->found & DPS_ANY_FLOWS);
    if (!found || run->args.chosen->compares || (n_found == 1 && n_with_flows < 2))
        return found;
    dps_names_add(notices, "of several bundles, no database is used; --ovnsb-db names one");
    return NULL;
}

static bool set_place(struct dps_bundle *bundle, enum dps_subject subject, const char **place,
                      struct dps_slice *text)
{
    const struct dps_bundle_file *file = *place ? NULL : dps_bundle_find(bundle, subject);
    if (file) {
        *place = dps_bundle_place(bundle, file);
        *text = dps_loaded_slice(&file->text);
    }
    return !file || *place;
}

/* A damaged database costs only its names, unless the user has asked for those. */
static int load_databases(struct cli_flows_run *run, struct dps_bundle *bundle,
                          struct dps_error *err)
{
    struct dps_ovn_places places = run->args.ovn.places;
    if (!set_place(bundle, DPS_SUBJECT_SOUTHBOUND, &places.south, &places.south_text) ||
        !set_place(bundle, DPS_SUBJECT_NORTHBOUND, &places.north, &places.north_text))
        return dps_no_memory(err);
    int rc = cli_flows_load_ovn_from(run, &places, err);
    if (rc && rc != -ENOMEM && places.north && !run->args.ovn.places.north) {
        struct dps_error first = *err;
        places.north = NULL;
        places.north_text = (struct dps_slice){ 0 };
        if (!(rc = cli_flows_load_ovn_from(run, &places, err)))
            cli_say("warning: left out %s", first.text);
    }
    if (!rc || rc == -ENOMEM || cli_flows_wants_ovn(run))
        return rc;
    cli_say("warning: OVN's names are not shown: %s", err->text);
    return 0;
}

int cli_flows_finish_bundles(struct cli_flows_run *run, struct dps_error *err)
{
    dps_names notices = { 0 };
    /* A datapath's flows have cookies only in the actions of those that drop. */
    bool uses_ovn =
        can_use_ovn(run) && (run->session.kind != DPS_DATAPATH || run->args.chosen->shows_drops);
    struct dps_bundle *source = uses_ovn ? find_databases(run, &notices) : NULL;
    int rc = source ? load_databases(run, source, err) : 0;
    DPS_EACH (bundle, &run->bundles) {
        DPS_EACH (file, &bundle->files) {
            if (file->subjects & DPS_OVN_DATABASES)
                dps_loaded_free(&file->text);
        }
    }
    if (!rc && run->bundles.n == 1)
        dps_bundle_describe_gaps(run->bundles.at, &run->session, cli_flows_follows_packets(run),
                                 uses_ovn && !cli_flows_wants_ovn(run), &notices);
    say_wrapped(&notices);
    return rc;
}
