#include "cli/flows/ovn.h"

#include <unistd.h>

#include "base/ascii_punct.h"
#include "base/paths.h"
#include "cli/same_file.h"
#include "ovs/db/ovn_load.h"
#include "ovs/flow/analysis/owner_filter.h"
#include "ovs/flow/view/detrace.h"
#include "render/units.h"

#define FIELD(name) offsetof(struct cli_ovn, name)

/* Blanks at its ends are part of it, so it is not trimmed as other values are. */
static int set_regex(void *field, const char *value, struct dps_error *err)
{
    dps_ascii_punct_file((char *)value, strlen(value));
    if (dps_path_has_ending(value, "html json svg dot txt"))
        return dps_reject(err, -EINVAL, "this is --ovn-filter, not the output (write > %s)", value);
    return cli_set_text_or_none(field, value, err);
}

const struct cli_option cli_ovn_options[] = {
    { 'd', "ovn-detrace", NULL, cli_set_flag, FIELD(wanted),
      "show OVN's names, from this host's databases" },
    { 0, "ovnsb-db", "DB", cli_set_text_or_none, FIELD(south),
      "a file, or unix:, tcp: or ssl: remotes" },
    { 0, "ovnnb-db", "DB", cli_set_text_or_none, FIELD(north), "the same for the Northbound" },
    { 'o', "ovn-filter", "RE", set_regex, FIELD(regex), "keep flows whose records match" },
    { 0 },
};

const struct cli_option cli_ovn_rare_options[] = {
    { 0, "private-key", "FILE", cli_set_text, FIELD(keys.private_key), "for ssl:" },
    { 0, "certificate", "FILE", cli_set_text, FIELD(keys.certificate), "for ssl:" },
    { 0, "ca-cert", "FILE", cli_set_text, FIELD(keys.ca_cert), "for ssl:" },
    { 0, "ovn-detrace-path", "DIR", cli_set_text, FIELD(ignored), "ignored" },
    { 0 },
};

static void tell(dps_names *notices)
{
    DPS_EACH (notice, notices)
        cli_say("%s", *notice);
    dps_names_free(notices);
}

int cli_ovn_load(struct cli_ovn *ovn, struct dps_error *err)
{
    const struct dps_ovn_places places = { ovn->south, ovn->north, ovn->keys };
    dps_names notices = { 0 };
    const struct dps_ovsdb_keys *keys = &ovn->keys;
    int rc = cli_declare_ovn_databases(ovn->south, ovn->north, err);
    rc = rc ?: cli_declare_tls_files(keys->certificate, keys->private_key, keys->ca_cert, err);
    rc = rc ?: dps_ovn_load(&ovn->databases, &places, &notices, err);
    tell(&notices);
    return rc;
}

static void tell_unknown(const char *place, size_t n_unknown, size_t n_cookies)
{
    if (n_unknown)
        cli_say("%s: %s of %s cookies %s not in the Southbound database%s", place,
                dps_human_exact(n_unknown).text, dps_human_exact(n_cookies).text,
                n_unknown == 1 ? "is" : "are",
                n_unknown > n_cookies / 2 ? " (is it of the same deployment and time?)" : "");
}

static int resolve_dump(struct cli_ovn *ovn, struct dps_dump *dump, struct dps_error *err)
{
    if (!dps_array_push(&ovn->owners, (struct dps_owners){ 0 }))
        return dps_no_memory(err);
    struct dps_owners *owners = &ovn->owners.at[ovn->owners.n - 1];
    size_t n_before = dump->selected.n;
    const char *place = dump->label ? dump->name : dps_dump_place(dump);
    int rc = dps_owners_make(owners, &ovn->databases, dump, err);
    if (!rc)
        tell_unknown(place, owners->n_unknown, owners->n_cookies);
    if (!rc && ovn->regex && (rc = dps_select_by_owner(dump, owners, ovn->regex, err)))
        dps_error_prefix(err, "--ovn-filter");
    else if (!rc && ovn->regex && n_before && !dump->selected.n)
        cli_say("%s: no flow's records match '%s'", place, ovn->regex);
    return rc;
}

int cli_ovn_resolve(struct cli_ovn *ovn, struct dps_dump *dumps, size_t n_dumps,
                    struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < n_dumps; i++)
        rc = resolve_dump(ovn, &dumps[i], err);
    return rc;
}

static int load_interfaces(const struct cli_ovn *ovn, struct dps_interfaces *interfaces,
                           struct dps_error *err)
{
    if (!ovn->wants_interfaces && !ovn->vswitch)
        return 0;
    dps_interfaces_init(interfaces, &ovn->keys);
    dps_names notices = { 0 };
    int rc = dps_ovsdb_load_noting(&interfaces->db, ovn->vswitch ?: "unix:db.sock", &notices, err);
    tell(&notices);
    return rc ?: dps_interfaces_index(interfaces, err);
}

int cli_ovn_detrace(struct cli_ovn *ovn, const char *input, bool json, struct dps_output *out,
                    struct dps_error *err)
{
    bool is_stdin = !strcmp(input, "-");
    const char *place = is_stdin ? "stdin" : input;
    struct dps_loaded loaded = { 0 };
    struct dps_interfaces interfaces = { 0 };
    int rc = cli_declare_input(input, "a trace to be read", err);
    rc = rc ?: cli_declare_input(ovn->vswitch, "the switch's database", err);
    rc = rc ?: cli_ovn_load(ovn, err) ?: load_interfaces(ovn, &interfaces, err);
    if (!rc)
        rc = is_stdin ? dps_load_fd(&loaded, STDIN_FILENO, place, DPS_MAX_INPUT_BYTES, err)
                      : dps_load_path(&loaded, place, DPS_MAX_INPUT_BYTES, err);
    if (!rc)
        loaded.len = dps_ascii_punct_file(loaded.text, loaded.len);
    struct dps_trace trace = { { loaded.text, loaded.len }, &interfaces };
    rc = rc
             ?: (json ? dps_write_detrace_json : dps_write_detrace)(&trace, &ovn->databases, out,
                                                                    err);
    if (!rc && loaded.len && !trace.cookies.keys.n)
        cli_say("%s has no cookie (expected the output of ofproto/trace on OVN's bridge)", place);
    tell_unknown(place, trace.n_unknown, trace.cookies.keys.n);
    dps_intern_free(&trace.cookies);
    dps_interfaces_free(&interfaces);
    dps_loaded_free(&loaded);
    return rc;
}

void cli_ovn_free(struct cli_ovn *ovn)
{
    DPS_EACH (owners, &ovn->owners)
        dps_owners_free(owners);
    dps_array_free(&ovn->owners);
    dps_ovn_free(&ovn->databases);
}
