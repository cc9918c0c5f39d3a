#include "ovs/db/interfaces.h"

#include <stdio.h>

static bool wants(const char *table)
{
    return dps_slice_index(dps_slice_of(table), "open_vswitch bridge port interface") >= 0;
}

void dps_interfaces_init(struct dps_interfaces *interfaces, const struct dps_ovsdb_keys *keys)
{
    *interfaces = (struct dps_interfaces){ { DPS_VSWITCH_DB, wants, *keys } };
}

static const json_t *find_bridge(const struct dps_ovsdb *db, const char *name)
{
    const char *uuid;
    json_t *bridge;
    json_object_foreach (json_object_get(db->tables, "Bridge"), uuid, bridge) {
        if (!strcmp(dps_datum_text(json_object_get(bridge, "name")), name))
            return bridge;
    }
    return NULL;
}

static bool add_port(struct dps_interfaces *interfaces, const json_t *port)
{
    const json_t *uuids = json_object_get(port, "interfaces");
    for (size_t i = 0; i < dps_datum_size(uuids); i++) {
        const json_t *row =
            dps_ovsdb_row(&interfaces->db, "Interface", dps_datum_text(dps_datum_at(uuids, i)));
        long long number = dps_datum_integer(json_object_get(row, "ofport"));
        if (number <= 0)
            continue;
        struct dps_interface interface = {
            dps_datum_text(json_object_get(row, "name")),
            dps_datum_lookup(json_object_get(row, "external_ids"), "iface-id"),
        };
        if (!dps_map_add(&interfaces->by_port, DPS_BYTES_OF(number), interface))
            return false;
    }
    return true;
}

/* Where several chassis share a host, each may have its own setting, after its name. */
static const char *integration_bridge(const json_t *external_ids)
{
    char key[256];
    snprintf(key, sizeof key, "ovn-bridge-%s", dps_datum_lookup(external_ids, "system-id") ?: "");
    return dps_datum_lookup(external_ids, key)
               ?: dps_datum_lookup(external_ids, "ovn-bridge") ?: "br-int";
}

int dps_interfaces_index(struct dps_interfaces *interfaces, struct dps_error *err)
{
    const struct dps_ovsdb *db = &interfaces->db;
    const json_t *root =
        json_object_iter_value(json_object_iter(json_object_get(db->tables, "Open_vSwitch")));
    const char *name = integration_bridge(json_object_get(root, "external_ids"));
    const json_t *bridge = find_bridge(db, name), *uuids = json_object_get(bridge, "ports");
    if (!bridge)
        return dps_reject(err, -ENOENT, "%s: there is no bridge %s", db->name, name);
    for (size_t i = 0; i < dps_datum_size(uuids); i++) {
        if (!add_port(interfaces,
                      dps_ovsdb_row(db, "Port", dps_datum_text(dps_datum_at(uuids, i)))))
            return dps_no_memory(err);
    }
    return 0;
}

void dps_interfaces_free(struct dps_interfaces *interfaces)
{
    dps_ovsdb_free(&interfaces->db);
    dps_map_free(&interfaces->by_port);
}

const struct dps_interface *dps_interfaces_find(const struct dps_interfaces *interfaces,
                                                uint64_t port)
{
    return dps_map_find(&interfaces->by_port, DPS_BYTES_OF(port));
}
