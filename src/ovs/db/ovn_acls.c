#include "ovs/db/ovn_acls.h"

/* Twins are ACLs that give the same logical flows, and so may differ only in their names. */
struct twin_index {
    struct dps_ovn *ovn;
    struct dps_buf key;
    DPS_MAP(const struct dps_ovn_record *) twins; /* By UUID. */
    DPS_MAP(long long) switches; /* By the UUID of a port: the tunnel key of its switch. */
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

static struct dps_slice uuid_at(const json_t *uuids, size_t i)
{
    return dps_slice_of(dps_datum_text(dps_datum_at(uuids, i)));
}

static void add_place(struct twin_index *index, const struct dps_ovn_record *acl, uint64_t datapath)
{
    struct dps_slice key = make_key(&index->key, acl, datapath);
    index->failed |=
        index->key.failed || !dps_map_add(&index->ovn->acls, key, datapath ? acl : NULL);
}

static void find_twins(struct twin_index *index)
{
    DPS_MAP(const struct dps_ovn_record *) firsts = { 0 }; /* The first ACL with each key. */
    DPS_EACH (acl, &index->ovn->hints) {
        if (strcmp(acl->kind->table, "ACL") != 0)
            continue;
        const struct dps_ovn_record **first =
            dps_map_add(&firsts, make_key(&index->key, acl, 0), acl);
        index->failed |= !first;
        if (!first || *first == acl)
            continue;
        index->failed |= !dps_map_add(&index->twins, dps_slice_of((*first)->uuid), *first);
        index->failed |= !dps_map_add(&index->twins, dps_slice_of(acl->uuid), acl);
        add_place(index, acl, 0);
    }
    dps_map_free(&firsts);
}

/* 'owner' is a switch or a port group. */
static void add_acls_of(struct twin_index *index, const json_t *owner, long long datapath)
{
    const json_t *uuids = json_object_get(owner, "acls");
    for (size_t i = 0; datapath > 0 && i < dps_datum_size(uuids); i++) {
        const struct dps_ovn_record **twin = dps_map_find(&index->twins, uuid_at(uuids, i));
        if (twin)
            add_place(index, *twin, (uint64_t)datapath);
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
        index->failed |= !dps_map_set(&index->switches, uuid_at(ports, i), datapath);
}

/* A port group's ACLs apply in each switch that has one of its ports. */
static void add_port_group(struct twin_index *index, const json_t *group)
{
    const json_t *ports = json_object_get(group, "ports");
    struct dps_intern seen = { 0 };
    for (size_t i = 0; i < dps_datum_size(ports); i++) {
        const long long *datapath = dps_map_find(&index->switches, uuid_at(ports, i));
        if (!datapath || dps_intern_find(&seen, DPS_BYTES_OF(*datapath)) != DPS_NO_ID)
            continue;
        index->failed |= dps_intern(&seen, DPS_BYTES_OF(*datapath)) == DPS_NO_ID;
        add_acls_of(index, group, *datapath);
    }
    dps_intern_free(&seen);
}

int dps_ovn_index_twin_acls(struct dps_ovn *ovn, struct dps_error *err)
{
    struct twin_index index = { ovn };
    find_twins(&index);
    if (index.twins.n && !index.failed) {
        const char *uuid;
        json_t *row;
        json_object_foreach (json_object_get(ovn->south.tables, "Datapath_Binding"), uuid, row)
            add_switch(&index, row);
        json_object_foreach (json_object_get(ovn->north.tables, "Port_Group"), uuid, row)
            add_port_group(&index, row);
    }
    dps_map_free(&index.twins);
    dps_map_free(&index.switches);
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
    const struct dps_ovn_record **twin =
        dps_map_find(&ovn->acls, make_key(&key, causes.at, datapath));
    if (!twin)
        twin = dps_map_find(&ovn->acls, make_key(&key, causes.at, 0));
    const struct dps_ovn_record *acl = twin ? *twin : causes.at;
    acl = key.failed ? NULL : acl;
    dps_buf_free(&key);
    return acl;
}
