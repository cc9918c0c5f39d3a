#include "ovs/db/ovn_acls.h"

/* Twins are ACLs that give the same logical flows, and so may differ only in their names. */
struct twin_index {
    struct dps_ovn *ovn;
    struct dps_buf key;
    json_t *twins;    /* By UUID: the index of its record among the hints. */
    json_t *switches; /* By the UUID of a port: the tunnel key of its switch. */
    bool failed;
};

static struct dps_slice make_key(struct dps_buf *key, const struct dps_ovn_record *acl,
                                 uint64_t datapath)
{
    bool logs = json_is_true(json_object_get(acl->row, "log"));
    dps_buf_clear(key);
    dps_buf_printf(key, "%llu %s %lld %lld %s %s %d %s\n%s", (unsigned long long)datapath,
                   dps_ovn_text(acl, "direction"), dps_ovn_integer(acl, "priority"),
                   dps_ovn_integer(acl, "tier"), dps_ovn_text(acl, "action"),
                   dps_datum_lookup(json_object_get(acl->row, "options"), "apply-after-lb") ?: "",
                   logs, logs ? dps_ovn_text(acl, "name") : "", dps_ovn_text(acl, "match"));
    return dps_buf_slice(key);
}

static void set_number(struct twin_index *index, json_t *object, const char *uuid, long long number)
{
    index->failed |= json_object_set_new_nocheck(object, uuid, json_integer(number)) != 0;
}

static void add_place(struct twin_index *index, const struct dps_ovn_record *acl, uint64_t datapath)
{
    struct dps_ovn *ovn = index->ovn;
    uint32_t id = dps_intern(&ovn->acl_places, make_key(&index->key, acl, datapath));
    index->failed |= index->key.failed || id == DPS_NO_ID ||
                     (id == ovn->acls.n && !dps_array_push(&ovn->acls, datapath ? acl : NULL));
}

static void find_twins(struct twin_index *index)
{
    const dps_ovn_index *hints = &index->ovn->hints;
    struct dps_intern rules = { 0 };
    DPS_ARRAY(const struct dps_ovn_record *) first = { 0 }; /* By rule. */
    for (size_t i = 0; !index->failed && i < hints->n; i++) {
        const struct dps_ovn_record *acl = &hints->at[i];
        if (strcmp(acl->kind->table, "ACL") != 0)
            continue;
        uint32_t id = dps_intern(&rules, make_key(&index->key, acl, 0));
        if (id >= first.n) {
            index->failed |= id == DPS_NO_ID || !dps_array_push(&first, acl);
            continue;
        }
        set_number(index, index->twins, first.at[id]->uuid, first.at[id] - hints->at);
        set_number(index, index->twins, acl->uuid, acl - hints->at);
        add_place(index, acl, 0);
    }
    dps_array_free(&first);
    dps_intern_free(&rules);
}

/* 'owner' is a switch or a port group. */
static void add_acls_of(struct twin_index *index, const json_t *owner, long long datapath)
{
    const json_t *uuids = json_object_get(owner, "acls");
    for (size_t i = 0; datapath > 0 && i < dps_datum_size(uuids); i++) {
        const json_t *twin = json_object_get(index->twins, dps_datum_text(dps_datum_at(uuids, i)));
        if (twin)
            add_place(index, &index->ovn->hints.at[json_integer_value(twin)], (uint64_t)datapath);
    }
}

static void add_switch(struct twin_index *index, const json_t *binding)
{
    const char *uuid = dps_datum_lookup(json_object_get(binding, "external_ids"), "logical-switch")
                           ?: dps_datum_text(json_object_get(binding, "nb_uuid"));
    const json_t *row = dps_ovsdb_row(&index->ovn->north, "Logical_Switch", uuid);
    const json_t *ports = json_object_get(row, "ports");
    long long datapath = dps_datum_integer(json_object_get(binding, "tunnel_key"));
    add_acls_of(index, row, datapath);
    for (size_t i = 0; i < dps_datum_size(ports); i++)
        set_number(index, index->switches, dps_datum_text(dps_datum_at(ports, i)), datapath);
}

/* A port group's ACLs apply in each switch that has one of its ports. */
static void add_port_group(struct twin_index *index, const json_t *group)
{
    const json_t *ports = json_object_get(group, "ports");
    struct dps_intern seen = { 0 };
    for (size_t i = 0; i < dps_datum_size(ports); i++) {
        long long datapath = json_integer_value(
            json_object_get(index->switches, dps_datum_text(dps_datum_at(ports, i))));
        size_t n_seen = seen.keys.n;
        uint32_t id = dps_intern(&seen, DPS_BYTES_OF(datapath));
        index->failed |= id == DPS_NO_ID;
        if (id == n_seen)
            add_acls_of(index, group, datapath);
    }
    dps_intern_free(&seen);
}

int dps_ovn_index_twin_acls(struct dps_ovn *ovn, struct dps_error *err)
{
    struct twin_index index = { ovn, .twins = json_object(), .switches = json_object() };
    index.failed = !index.twins || !index.switches;
    find_twins(&index);
    if (json_object_size(index.twins) && !index.failed) {
        const char *uuid;
        json_t *row;
        json_object_foreach (json_object_get(ovn->south.tables, "Datapath_Binding"), uuid, row)
            add_switch(&index, row);
        json_object_foreach (json_object_get(ovn->north.tables, "Port_Group"), uuid, row)
            add_port_group(&index, row);
    }
    json_decref(index.twins);
    json_decref(index.switches);
    dps_buf_free(&index.key);
    return index.failed ? dps_no_memory(err) : 0;
}

const struct dps_ovn_record *dps_ovn_acl(const struct dps_ovn *ovn, uint64_t cookie,
                                         uint64_t datapath)
{
    const struct dps_ovn_record *logical = dps_ovn_logical_flow(ovn, cookie);
    struct dps_ovn_records causes = dps_ovn_causes(ovn, logical);
    if (causes.n != 1 || strcmp(causes.at->kind->table, "ACL") != 0)
        return NULL;
    if (!ovn->acls.n || !*dps_ovn_text(logical, "logical_dp_group"))
        return causes.at;

    /* A twin whose switch is not known stands under datapath 0, without a record. */
    struct dps_buf key = { 0 };
    uint32_t id = dps_intern_find(&ovn->acl_places, make_key(&key, causes.at, datapath));
    if (id == DPS_NO_ID)
        id = dps_intern_find(&ovn->acl_places, make_key(&key, causes.at, 0));
    const struct dps_ovn_record *acl = id == DPS_NO_ID ? causes.at : ovn->acls.at[id];
    acl = key.failed ? NULL : acl;
    dps_buf_free(&key);
    return acl;
}
