#include "ovs/db/ovn.h"

#define PREFIX_DIGITS 8

void dps_ovn_init(struct dps_ovn *ovn, const struct dps_ovsdb_keys *keys)
{
    *ovn = (struct dps_ovn){ .south = { "OVN_Southbound", dps_ovn_south_columns, *keys },
                             .north = { "OVN_Northbound", dps_ovn_north_columns, *keys } };
}

void dps_ovn_free(struct dps_ovn *ovn)
{
    dps_ovsdb_free(&ovn->south);
    dps_ovsdb_free(&ovn->north);
    dps_array_free(&ovn->cookies);
    dps_array_free(&ovn->hints);
    dps_map_free(&ovn->names);
    dps_map_free(&ovn->acls);
}

static uint32_t prefix_of(const char *uuid)
{
    char digits[PREFIX_DIGITS + 1] = { 0 };
    memcpy(digits, uuid, strnlen(uuid, PREFIX_DIGITS));
    return (uint32_t)strtoul(digits, NULL, 16);
}

static int compare_records(const void *left, const void *right)
{
    const struct dps_ovn_record *a = left, *b = right;
    return DPS_COMPARE(a->prefix, b->prefix)
               ?: DPS_COMPARE(a->kind, b->kind) ?: strcmp(a->uuid, b->uuid);
}

static bool index_rows(dps_ovn_index *index, const struct dps_ovsdb *db,
                       const struct dps_ovn_kind *kind)
{
    for (; kind->table; kind++) {
        DPS_EACH_ROW (row, db, kind->table) {
            const char *uuid = dps_ovsdb_uuid(row);
            struct dps_ovn_record record = { prefix_of(uuid), kind, uuid, row };
            if (!dps_array_push(index, record))
                return false;
        }
    }
    dps_array_sort(index, compare_records);
    return true;
}

static uint64_t tunnel_key(const struct dps_ovsdb_row *row)
{
    return (uint64_t)dps_ovsdb_integer(row, "tunnel_key");
}

static bool add_name(struct dps_ovn *ovn, uint64_t datapath, uint64_t port, const char *name)
{
    uint64_t pair[] = { datapath, port };
    return dps_map_add(&ovn->names, DPS_BYTES_OF(pair), name);
}

static bool index_name(struct dps_ovn *ovn, const struct dps_ovn_record *record)
{
    const struct dps_ovsdb_row *row = record->row;
    const char *table = record->kind->table;
    if (!strcmp(table, "Datapath_Binding"))
        return add_name(ovn, tunnel_key(row), 0, dps_ovsdb_lookup(row, "external_ids", "name"));
    const char *column = !strcmp(table, "Port_Binding")      ? "logical_port"
                         : !strcmp(table, "Multicast_Group") ? "name"
                                                             : NULL;
    if (!column || !tunnel_key(row))
        return true;
    const struct dps_ovsdb_row *datapath =
        dps_ovsdb_row(&ovn->south, "Datapath_Binding", dps_ovsdb_text(row, "datapath"));
    return add_name(ovn, tunnel_key(datapath), tunnel_key(row), dps_ovsdb_text(row, column));
}

int dps_ovn_index_all(struct dps_ovn *ovn, struct dps_error *err)
{
    bool ok = index_rows(&ovn->cookies, &ovn->south, dps_ovn_south_kinds) &&
              index_rows(&ovn->hints, &ovn->north, dps_ovn_north_kinds);
    for (size_t i = 0; ok && i < ovn->cookies.n; i++)
        ok = index_name(ovn, &ovn->cookies.at[i]);
    return ok ? 0 : dps_no_memory(err);
}

static struct dps_ovn_records find(const dps_ovn_index *index, uint64_t prefix)
{
    size_t first = 0, n = 0;
    for (size_t end = index->n; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (index->at[middle].prefix < prefix)
            first = middle + 1;
        else
            end = middle;
    }
    while (first + n < index->n && index->at[first + n].prefix == prefix)
        n++;
    return (struct dps_ovn_records){ n ? &index->at[first] : NULL, n };
}

struct dps_ovn_records dps_ovn_find(const struct dps_ovn *ovn, uint64_t cookie)
{
    return cookie ? find(&ovn->cookies, cookie) : (struct dps_ovn_records){ 0 };
}

static const char *external_id(const struct dps_ovn_record *record, const char *key)
{
    return record ? dps_ovsdb_lookup(record->row, "external_ids", key) : NULL;
}

struct dps_ovn_records dps_ovn_causes(const struct dps_ovn *ovn,
                                      const struct dps_ovn_record *record)
{
    const char *hint = external_id(record, "stage-hint");
    return hint && *hint ? find(&ovn->hints, prefix_of(hint)) : (struct dps_ovn_records){ 0 };
}

const struct dps_ovn_record *dps_ovn_logical_flow(const struct dps_ovn *ovn, uint64_t cookie)
{
    struct dps_ovn_records found = dps_ovn_find(ovn, cookie);
    return found.n == 1 && !strcmp(found.at->kind->table, "Logical_Flow") ? found.at : NULL;
}

const char *dps_ovn_stage(const struct dps_ovn *ovn, uint64_t cookie)
{
    return external_id(dps_ovn_logical_flow(ovn, cookie), "stage-name");
}

const char *dps_ovn_name(const struct dps_ovn *ovn, uint64_t datapath, uint64_t port)
{
    uint64_t pair[] = { datapath, port };
    const char **name = dps_map_find(&ovn->names, DPS_BYTES_OF(pair));
    return name ? *name : NULL;
}
