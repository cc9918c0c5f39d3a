#include <stdio.h>
#include <unistd.h>

#include "cli/flows/flows.h"
#include "cli/flows/odd_keys.h"
#include "cli/progress.h"
#include "cli/same_file.h"
#include "render/units.h"
#include "store/files.h"

#define MOST_DAMAGES_TOLD 50
#define LONGEST_CULPRIT 60

static void show_progress(double share)
{
    if (cli_progress_due())
        cli_progress_show(share);
}

static bool is_taken(const cli_dumps *dumps, const char *name)
{
    for (size_t i = 0; i < dumps->n; i++) {
        if (dumps->at[i].name && !strcmp(dumps->at[i].name, name))
            return true;
    }
    return false;
}

/* A file's own name may have a comma, and two inputs may be given the same name. */
static bool name_input(const cli_dumps *dumps, struct dps_dump *dump, const char *input)
{
    const char *comma = access(input, F_OK) ? strchr(input, ',') : NULL;
    const char *path = comma ? comma + 1 : input;
    dump->path = strcmp(path, "-") ? path : NULL;

    struct dps_buf name = { 0 };
    if (comma > input)
        dps_buf_add(&name, input, (size_t)(comma - input));
    else
        dps_buf_printf(&name, "%s%s", dump->path ? DPS_FILE_LABEL : "", dps_dump_place(dump));
    for (size_t len = name.len, n = 2; !name.failed && is_taken(dumps, dps_buf_str(&name)); n++) {
        name.len = len;
        dps_buf_printf(&name, " (%zu)", n);
    }
    dump->name = name.failed ? NULL : strdup(dps_buf_str(&name));
    dps_buf_free(&name);
    return dump->name;
}

static void tell_damages(const struct dps_dump *dump)
{
    const char *place = dps_dump_place(dump);
    for (size_t i = 0; i < DPS_MIN(dump->damages.n, MOST_DAMAGES_TOLD); i++) {
        const struct dps_damage *damage = &dump->damages.at[i];
        struct dps_slice shown = dps_slice_take(dps_slice_trim(damage->culprit), LONGEST_CULPRIT);
        cli_say("%s:%u: skipped a damaged flow: %s%s%.*s%s", place, damage->line, damage->problem,
                shown.len ? ": " : "", (int)shown.len, shown.len ? shown.at : "",
                damage->culprit.len > LONGEST_CULPRIT ? "..." : "");
    }
    if (dump->damages.n > MOST_DAMAGES_TOLD)
        cli_say("%s: skipped %s more, the last on line %u", place,
                dps_human_exact(dump->damages.n - MOST_DAMAGES_TOLD).text,
                dump->damages.at[dump->damages.n - 1].line);
    if (dump->n_mentioned)
        cli_say("%s: left out %s flow%s in commands or remarks beside the dump", place,
                dps_human_exact(dump->n_mentioned).text, dps_plural(dump->n_mentioned));
}

static int read_input(cli_dumps *dumps, const char *input, struct dps_error *err)
{
    if (!dps_array_push(dumps, (struct dps_dump){ 0 }))
        return dps_no_memory(err);
    struct dps_dump *dump = &dumps->at[dumps->n - 1];
    if (!name_input(dumps, dump, input))
        return dps_no_memory(err);

    const char *place = dps_dump_place(dump);
    int rc = cli_declare_input(dump->path ?: "-", "a dump to be read", err);
    if (!rc)
        rc = dump->path ? dps_load_path(&dump->loaded, place, DPS_MAX_INPUT_BYTES, err)
                        : dps_load_fd(&dump->loaded, STDIN_FILENO, place, DPS_MAX_INPUT_BYTES, err);
    rc = rc ?: dps_dump_parse(dump, show_progress, err);
    cli_progress_clear();
    if (rc)
        return rc;
    tell_damages(dump);
    if (!cli_flows_tell_odd_keys(dump))
        return dps_no_memory(err);
    if (dump->flows.n || dump->header || !dump->has_text)
        return 0;
    dps_reject(err, -EBADMSG, "%s: there is no %sflow in it", place,
               dump->damages.n ? "whole " : "");
    dps_error_remedy(
        err, dump->path && dps_is_recording(dump->path)
                 ? "it is a recording, for 'dpscope report'"
                 : "expected the output of ovs-ofctl dump-flows or ovs-appctl dpctl/dump-flows");
    return -EBADMSG;
}

static enum dps_flow_kind detect_kind(const cli_dumps *dumps)
{
    size_t n_openflow = 0, n_datapath = 0;
    enum dps_flow_kind header = DPS_NO_KIND;
    for (size_t i = 0; i < dumps->n; i++) {
        n_openflow += dumps->at[i].n_of_kind[DPS_OPENFLOW];
        n_datapath += dumps->at[i].n_of_kind[DPS_DATAPATH];
        header = header ?: dumps->at[i].header;
    }
    return n_datapath > n_openflow ? DPS_DATAPATH : n_openflow ? DPS_OPENFLOW : header;
}

static int keep_kind(struct dps_dump *dump, enum dps_flow_kind kind, struct dps_error *err)
{
    enum dps_flow_kind other = kind == DPS_OPENFLOW ? DPS_DATAPATH : DPS_OPENFLOW;
    size_t n_other = dump->n_of_kind[other];
    if (!n_other)
        return 0;
    if (!dump->n_of_kind[kind])
        return dps_reject(err, -EBADMSG, "%s: these are %s flows, not %s flows",
                          dps_dump_place(dump), dps_flow_kind_name(other),
                          dps_flow_kind_name(kind));
    cli_say("%s: left out %s %s flow%s; the word '%s' before the view shows those",
            dps_dump_place(dump), dps_human_exact(n_other).text, dps_flow_kind_name(other),
            dps_plural(n_other), dps_flow_kind_name(other));
    dps_dump_keep_kind(dump, kind);
    return 0;
}

int cli_flows_read(const dps_names *inputs, enum dps_flow_kind *kind, cli_dumps *dumps,
                   struct dps_error *err)
{
    cli_progress_start();
    int rc = inputs->n ? 0 : read_input(dumps, "-", err);
    for (size_t i = 0; !rc && i < inputs->n; i++)
        rc = read_input(dumps, inputs->at[i], err);
    *kind = *kind ?: detect_kind(dumps);
    for (size_t i = 0; !rc && i < dumps->n; i++)
        rc = keep_kind(&dumps->at[i], *kind, err);
    return rc;
}
