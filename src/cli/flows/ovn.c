#include "cli/flows/ovn.h"

#include "base/ascii_punct.h"
#include "base/paths.h"
#include "cli/same_file.h"
#include "ovs/db/ovn_load.h"

#define FIELD(name) offsetof(struct cli_ovn, name)

/* Blanks at the ends of a regular expression are part of it, so it is not trimmed. */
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

int cli_ovn_load_interfaces(const struct cli_ovn *ovn, struct dps_interfaces *interfaces,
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
