/* A snapshot of some tables of an OVSDB database, from a file or from a server. */
#pragma once

#include "ovs/client/stream.h"
#include "ovs/db/datum.h"

#define DPS_MAX_OVSDB_BYTES ((size_t)1 << 30)

#define DPS_VSWITCH_DB "Open_vSwitch"

/* Set 'name', 'wants' and 'keys', and leave the rest zero. */
struct dps_ovsdb {
    const char *name; /* The name in its schema. */
    bool (*wants)(const char *table);
    struct dps_ovsdb_keys keys;

    json_t *tables;                  /* {TABLE: {UUID: {COLUMN: DATUM}}} */
    bool cut_short;                  /* The file ends within a record, which is left out. */
    size_t n_altered, first_altered; /* Records of the file that do not fit their checksums. */
};

/* 'place' is a path, or a list of remotes.  Call dps_ovsdb_free() even after a failure. */
int dps_ovsdb_load(struct dps_ovsdb *db, const char *place, struct dps_error *err);
void dps_ovsdb_free(struct dps_ovsdb *db);

bool dps_ovsdb_is_remote(const char *place);

/* NULL if there is no such row. */
static inline json_t *dps_ovsdb_row(const struct dps_ovsdb *db, const char *table, const char *uuid)
{
    return json_object_get(json_object_get(db->tables, table), uuid);
}

/* The two halves of dps_ovsdb_load(), whose messages do not name the place. */
int dps_ovsdb_read_text(struct dps_ovsdb *db, struct dps_slice text, struct dps_error *err);
int dps_ovsdb_ask(struct dps_ovsdb *db, const char *remote, struct dps_error *err);
