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
    bool logs = dps_datum_is_true(dps_ovsdb_get(acl->row, "log"));
    dps_buf_clear(key);
    dps_buf_printf(key, "%llu %s %lld %lld %s %s %d %s\n%s", (unsigned long long)datapath,
                   dps_ovn_text(acl, "direction"), dps_ovn_integer(acl, "priority"),
                   dps_ovn_integer(acl, "tier"), dps_ovn_text(acl, "action"),
                   dps_ovsdb_lookup(acl->row, "options", "apply-after-lb") ?: "", logs,
                   logs ? dps_ovn_text(acl, "name") : "", dps_ovn_text(acl, "match"));
    return dps_buf_slice(key);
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
static void add_acls_of(struct twin_index *index, const struct dps_ovsdb_row *owner,
                        long long datapath)
{
    DPS_EACH_ATOM (uuid, datapath > 0 ? dps_ovsdb_get(owner, "acls") : NULL) {
        const struct dps_ovn_record **twin = dps_map_find(&index->twins, dps_slice_of(uuid->text));
        if (twin)
            add_place(index, *twin, (uint64_t)datapath);
    }
}

static void add_switch(struct twin_index *index, const struct dps_ovsdb_row *binding)
{
    const char *uuid = dps_ovsdb_lookup(binding, "external_ids", "logical-switch")
                           ?: dps_ovsdb_text(binding, "nb_uuid");
    const struct dps_ovsdb_row *row = dps_ovsdb_row(&index->ovn->north, "Logical_Switch", uuid);
    long long datapath = dps_ovsdb_integer(binding, "tunnel_key");
    add_acls_of(index, row, datapath);
    DPS_EACH_ATOM (port, dps_ovsdb_get(row, "ports"))
        index->failed |= !dps_map_set(&index->switches, dps_slice_of(port->text), datapath);
}

/* A port group's ACLs apply in each switch that has one of its ports. */
static void add_port_group(struct twin_index *index, const struct dps_ovsdb_row *group)
{
    struct dps_intern seen = { 0 };
    DPS_EACH_ATOM (port, dps_ovsdb_get(group, "ports")) {
        const long long *datapath = dps_map_find(&index->switches, dps_slice_of(port->text));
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
        DPS_EACH_ROW (row, &ovn->south, "Datapath_Binding")
            add_switch(&index, row);
        DPS_EACH_ROW (row, &ovn->north, "Port_Group")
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
