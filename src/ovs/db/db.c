#include "ovs/db/db.h"

#include <limits.h>

#include "input/load.h"

bool dps_ovsdb_is_remote(const char *place)
{
    struct dps_slice rest = dps_slice_of(place);
    return strchr(place, ':') &&
           dps_slice_index(dps_slice_cut(&rest, ':'), "unix tcp ssl cid") >= 0;
}

static int load_file(struct dps_ovsdb *db, const char *path, struct dps_error *err)
{
    struct dps_loaded loaded = { 0 };
    int rc = dps_load_path(&loaded, path, DPS_MAX_OVSDB_BYTES, err);
    if (rc == -ENXIO)
        dps_error_remedy(err, "a socket is written unix:PATH");
    if (!rc && (rc = dps_ovsdb_read_text(db, dps_loaded_slice(&loaded), err)))
        dps_error_prefix(err, path);
    dps_loaded_free(&loaded);
    return rc;
}

static int ask_one(struct dps_ovsdb *db, struct dps_slice item, struct dps_error *err)
{
    struct dps_buf text = { 0 };
    /* A stream looks for a relative socket in OVN's run directory, but the switch has its own. */
    char directory[PATH_MAX];
    if (!strcmp(db->name, DPS_VSWITCH_DB) && !dps_slice_starts(item, "unix:/") &&
        dps_slice_eat(&item, "unix:"))
        dps_buf_printf(&text, "unix:%s/", dps_vswitch_directory(directory));
    dps_buf_put_slice(&text, item);
    const char *remote = dps_buf_str(&text);
    dps_ovsdb_free(db);
    int rc = text.failed ? dps_no_memory(err) : dps_ovsdb_ask(db, remote, err);
    if (rc)
        dps_error_prefix(err, remote);
    dps_buf_free(&text);
    return rc;
}

/* Any connected member of a cluster can serve a reader. */
static int ask_in_turn(struct dps_ovsdb *db, const char *list, struct dps_error *err)
{
    struct dps_buf failures = { 0 };
    int rc = -EINVAL;
    for (struct dps_slice rest = dps_slice_of(list); rc && rest.len;) {
        struct dps_slice item = dps_slice_trim(dps_slice_cut(&rest, ','));
        if (!item.len || dps_slice_starts(item, "cid:"))
            continue;
        rc = ask_one(db, item, err);
        if (rc)
            dps_buf_printf(&failures, "%s%s", failures.len ? "; " : "", err->text);
    }
    if (rc)
        dps_reject(err, rc, "%s", failures.len ? dps_buf_str(&failures) : "no server is named");
    dps_buf_free(&failures);
    return rc;
}

int dps_ovsdb_load(struct dps_ovsdb *db, const char *place, struct dps_error *err)
{
    int rc = dps_ovsdb_is_remote(place) ? ask_in_turn(db, place, err) : load_file(db, place, err);
    if (rc)
        dps_error_prefix(err, db->name);
    return rc;
}

void dps_ovsdb_free(struct dps_ovsdb *db)
{
    dps_ovsdb_store_free(&db->store);
}

const struct dps_ovsdb_row *dps_ovsdb_row(const struct dps_ovsdb *db, const char *table,
                                          const char *uuid)
{
    const struct dps_ovsdb_table *found = dps_ovsdb_store_table(&db->store, dps_slice_of(table));
    struct dps_ovsdb_row **row = found ? dps_map_find(&found->rows, dps_slice_of(uuid)) : NULL;
    return row ? *row : NULL;
}
