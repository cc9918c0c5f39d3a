#include "ovs/db/db.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "input/load.h"

static bool has_method(struct dps_slice remote)
{
    return dps_slice_chr(remote, ':') &&
           dps_slice_index(dps_slice_cut(&remote, ':'), "unix tcp ssl cid") >= 0;
}

bool dps_ovsdb_is_remote(const char *place)
{
    return has_method(dps_slice_of(place));
}

static int load_file(struct dps_ovsdb *db, const char *path, struct dps_error *err)
{
    struct dps_loaded loaded = { 0 };
    int rc = dps_load_path(&loaded, path, DPS_MAX_OVSDB_BYTES, err);
    if (rc == -ENXIO)
        dps_error_remedy(err, "a socket is written unix:PATH");
    if (!rc && (rc = dps_ovsdb_read_text(db, (struct dps_slice){ loaded.text, loaded.len }, err)))
        dps_error_prefix(err, path);
    dps_loaded_free(&loaded);
    return rc;
}

const char *dps_vswitch_directory(char *path)
{
    const char *named = getenv("OVS_RUNDIR");
    named = named && *named ? named : "/var/run/openvswitch";
    /* Not realpath(), which would follow anybody's links. */
    size_t len = *named != '/' && getcwd(path, PATH_MAX) ? strlen(path) : 0;
    snprintf(path + len, PATH_MAX - len, "%s%s", len ? "/" : "", named);
    return path;
}

/* A stream looks for a relative socket among OVN's, where that of the switch is not. */
static void put_remote(struct dps_buf *remote, const struct dps_ovsdb *db, struct dps_slice item)
{
    if (!strcmp(db->name, DPS_VSWITCH_DB) && !dps_slice_starts(item, "unix:/") &&
        dps_slice_eat(&item, "unix:")) {
        char directory[PATH_MAX];
        dps_buf_printf(remote, "unix:%s/", dps_vswitch_directory(directory));
    }
    dps_buf_put_slice(remote, item);
}

static int ask_one(struct dps_ovsdb *db, struct dps_slice item, struct dps_error *err)
{
    struct dps_buf text = { 0 };
    put_remote(&text, db, item);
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
    json_decref(db->tables);
    db->tables = NULL;
}
