#include "cli/flows/ovn.h"

#include <unistd.h>

#include "base/units.h"
#include "flow/analysis/owner_filter.h"
#include "flow/view/detrace.h"

#define FIELD(name) offsetof(struct cli_ovn, name)

/* Scripts pass an empty one for none. */
static int set_unless_empty(void *field, const char *value, struct dps_error *err)
{
    return cli_set_text(field, *value ? value : NULL, err);
}

const struct cli_option cli_ovn_options[] = {
    { 'd', "ovn-detrace", NULL, cli_set_flag, FIELD(wanted), "ask this host's databases" },
    { 0, "ovnsb-db", "DB", set_unless_empty, FIELD(south),
      "a file, or unix:, tcp: or ssl: remotes" },
    { 0, "ovnnb-db", "DB", set_unless_empty, FIELD(north), "the same for the Northbound" },
    { 'o', "ovn-filter", "RE", set_unless_empty, FIELD(regex), "keep flows whose records match" },
    { 0, "private-key", "FILE", cli_set_text, FIELD(keys.private_key), "for ssl:" },
    { 0, "certificate", "FILE", cli_set_text, FIELD(keys.certificate), "for ssl:" },
    { 0, "ca-cert", "FILE", cli_set_text, FIELD(keys.ca_cert), "for ssl:" },
    { 0, "ovn-detrace-path", "DIR", cli_set_text, FIELD(ignored), "ignored" },
    { 0 },
};

static const char *from_environment(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static int load(struct dps_ovsdb *db, const char *place, struct dps_error *err)
{
    int rc = dps_ovsdb_load(db, place, err);
    if (!rc && db->cut_short)
        cli_say("warning: %s ends within a record, which is left out", place);
    return rc;
}

/* A file may come from anywhere, so this host's servers do not stand in for its other half. */
static int load_both(struct cli_ovn *ovn, struct dps_error *err)
{
    struct dps_ovn *databases = &ovn->databases;
    dps_ovn_init(databases, &ovn->keys);
    if (!ovn->south && ovn->north && !dps_ovsdb_is_remote(ovn->north))
        return dps_reject(err, -EINVAL, "cookies are in the Southbound database: add --ovnsb-db");
    const char *south = ovn->south ?: from_environment("OVN_SB_DB") ?: "unix:ovnsb_db.sock";
    const char *north = ovn->north;
    if (dps_ovsdb_is_remote(south))
        north = north ?: from_environment("OVN_NB_DB") ?: "unix:ovnnb_db.sock";
    else if (!ovn->south)
        north = north ?: from_environment("OVN_NB_DB");
    int rc = load(&databases->south, south, err);
    if (!rc && north)
        rc = load(&databases->north, north, err);
    else if (!rc)
        cli_say("without --ovnnb-db, ACLs and other Northbound records are not shown");
    return rc ?: dps_ovn_index_all(databases, err);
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
    int rc = dps_owners_make(owners, &ovn->databases, dump, err);
    if (!rc)
        tell_unknown(dps_dump_place(dump), owners->n_unknown, owners->n_cookies);
    if (!rc && ovn->regex && (rc = dps_select_by_owner(dump, owners, ovn->regex, err)))
        dps_error_prefix(err, "--ovn-filter");
    return rc;
}

int cli_ovn_resolve(struct cli_ovn *ovn, struct dps_dump *dumps, size_t n_dumps,
                    struct dps_error *err)
{
    int rc = load_both(ovn, err);
    for (size_t i = 0; !rc && i < n_dumps; i++)
        rc = resolve_dump(ovn, &dumps[i], err);
    return rc;
}

int cli_ovn_detrace(struct cli_ovn *ovn, const char *input, bool json, struct dps_output *out,
                    struct dps_error *err)
{
    bool is_stdin = !strcmp(input, "-");
    const char *place = is_stdin ? "stdin" : input;
    struct dps_loaded loaded = { 0 };
    int rc = load_both(ovn, err);
    if (!rc)
        rc = is_stdin ? dps_load_fd(&loaded, STDIN_FILENO, place, DPS_MAX_INPUT_BYTES, err)
                      : dps_load_path(&loaded, place, DPS_MAX_INPUT_BYTES, err);
    struct dps_trace trace = { { loaded.text, loaded.len } };
    rc = rc
             ?: (json ? dps_write_detrace_json : dps_write_detrace)(&trace, &ovn->databases, out,
                                                                    err);
    tell_unknown(place, trace.n_unknown, trace.cookies.keys.n);
    dps_intern_free(&trace.cookies);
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
