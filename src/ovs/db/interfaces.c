#include "ovs/db/interfaces.h"

#include <stdio.h>

static const struct dps_ovsdb_selection selections[] = {
    { "Open_vSwitch", "external_ids" },
    { "Bridge", "name ports" },
    { "Port", "name interfaces tag external_ids" },
    { "Interface", "name type ofport link_state admin_state mac_in_use error options external_ids "
                   "bfd_status" },
    { 0 },
};

void dps_interfaces_init(struct dps_interfaces *interfaces, const struct dps_ovsdb_keys *keys)
{
    *interfaces = (struct dps_interfaces){ { DPS_VSWITCH_DB, selections, *keys } };
}

/* A row has one owner, but a damaged file could name it over and over. */
static const struct dps_ovsdb_row *claim(const struct dps_ovsdb *db, const char *table,
                                         const struct dps_atom *uuid, struct dps_intern *claimed,
                                         bool *failed)
{
    const struct dps_ovsdb_row *row = dps_ovsdb_row(db, table, uuid->text);
    size_t n_claimed = claimed->keys.n;
    *failed |= row && dps_intern(claimed, dps_slice_of(uuid->text)) == DPS_NO_ID;
    return claimed->keys.n > n_claimed ? row : NULL;
}

static struct dps_interface describe(const struct dps_ovsdb_row *bridge,
                                     const struct dps_ovsdb_row *port,
                                     const struct dps_ovsdb_row *row)
{
    long long ofport = dps_ovsdb_integer(row, "ofport");
    return (struct dps_interface){
        .bridge = dps_ovsdb_text(bridge, "name"),
        .name = dps_ovsdb_text(row, "name"),
        .type = dps_ovsdb_text(row, "type"),
        .link_state = dps_ovsdb_text(row, "link_state"),
        .logical_port = dps_ovsdb_lookup(row, "external_ids", "iface-id"),
        .ofport = ofport > 0 ? ofport : -1,
        .row = row,
        .port_row = port,
    };
}

int dps_interfaces_list(struct dps_interfaces *interfaces, struct dps_error *err)
{
    const struct dps_ovsdb *db = &interfaces->db;
    struct dps_intern claimed = { 0 };
    bool failed = false;
    DPS_EACH_ROW (bridge, db, "Bridge") {
        DPS_EACH_ATOM (port_uuid, dps_ovsdb_get(bridge, "ports")) {
            const struct dps_ovsdb_row *port = claim(db, "Port", port_uuid, &claimed, &failed);
            DPS_EACH_ATOM (uuid, dps_ovsdb_get(port, "interfaces")) {
                const struct dps_ovsdb_row *row = claim(db, "Interface", uuid, &claimed, &failed);
                failed |= row && !dps_array_push(&interfaces->all, describe(bridge, port, row));
            }
        }
    }
    dps_intern_free(&claimed);
    return failed ? dps_no_memory(err) : 0;
}

/* Where several chassis share a host, each may have its own setting, after its name. */
static const char *integration_bridge(const struct dps_ovsdb *db)
{
    const struct dps_atom *external_ids = NULL;
    DPS_EACH_ROW (root, db, "Open_vSwitch")
        external_ids = external_ids ?: dps_ovsdb_get(root, "external_ids");
    char key[256];
    snprintf(key, sizeof key, "ovn-bridge-%s", dps_datum_lookup(external_ids, "system-id") ?: "");
    return dps_datum_lookup(external_ids, key)
               ?: dps_datum_lookup(external_ids, "ovn-bridge") ?: "br-int";
}

int dps_interfaces_index(struct dps_interfaces *interfaces, struct dps_error *err)
{
    const struct dps_ovsdb *db = &interfaces->db;
    const char *name = integration_bridge(db);
    bool exists = false;
    DPS_EACH_ROW (bridge, db, "Bridge")
        exists |= !strcmp(dps_ovsdb_text(bridge, "name"), name);
    if (!exists)
        return dps_reject(err, -ENOENT, "%s: there is no bridge %s", db->name, name);
    int rc = dps_interfaces_list(interfaces, err);
    DPS_EACH (interface, &interfaces->all) {
        if (interface->ofport > 0 && !strcmp(interface->bridge, name) &&
            !dps_map_add(&interfaces->by_port, DPS_BYTES_OF(interface->ofport), interface))
            return dps_no_memory(err);
    }
    return rc;
}

void dps_interfaces_free(struct dps_interfaces *interfaces)
{
    dps_ovsdb_free(&interfaces->db);
    dps_array_free(&interfaces->all);
    dps_map_free(&interfaces->by_port);
}

const struct dps_interface *dps_interfaces_find(const struct dps_interfaces *interfaces,
                                                uint64_t port)
{
    const struct dps_interface **found = dps_map_find(&interfaces->by_port, DPS_BYTES_OF(port));
    return found ? *found : NULL;
}
