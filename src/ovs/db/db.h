/* A snapshot of some tables of an OVSDB database, from a file or from a server. */
#pragma once

#include "ovs/client/stream.h"
#include "ovs/db/store.h"

#define DPS_MAX_OVSDB_BYTES ((size_t)1 << 30)

#define DPS_VSWITCH_DB "Open_vSwitch"

/* Set 'name', 'selections' and 'keys', and leave the rest zero. */
struct dps_ovsdb {
    const char *name; /* The name in its schema. */
    const struct dps_ovsdb_selection *selections;
    struct dps_ovsdb_keys keys;

    struct dps_ovsdb_store store;
    bool cut_short;                  /* The file ends within a record, which is left out. */
    size_t n_altered, first_altered; /* Records of the file that do not fit their checksums. */
};

/* 'place' is a path, or a list of remotes.  Call dps_ovsdb_free() even after a failure. */
int dps_ovsdb_load(struct dps_ovsdb *db, const char *place, struct dps_error *err);
void dps_ovsdb_free(struct dps_ovsdb *db);

bool dps_ovsdb_is_remote(const char *place);

/* NULL if there is no such row. */
const struct dps_ovsdb_row *dps_ovsdb_row(const struct dps_ovsdb *db, const char *table,
                                          const char *uuid);

/* Declares 'row', and points it at each row of a table.  'break' only ends the current turn. */
#define DPS_EACH_ROW(row, db, name)                                                        \
    for (struct dps_ovsdb_cursor row##_at = { dps_ovsdb_store_table(&(db)->store,          \
                                                                    dps_slice_of(name)) }; \
         dps_ovsdb_advance(&row##_at);)                                                    \
        for (const struct dps_ovsdb_row *(row) = row##_at.current; (row); (row) = NULL)

/* The two halves of dps_ovsdb_load(), whose messages do not name the place. */
int dps_ovsdb_read_text(struct dps_ovsdb *db, struct dps_slice text, struct dps_error *err);
int dps_ovsdb_ask(struct dps_ovsdb *db, const char *remote, struct dps_error *err);

enum dps_ovsdb_kind {
    DPS_OVSDB_NO_FILE,
    DPS_OVSDB_OTHER,
    DPS_OVSDB_SOUTHBOUND,
    DPS_OVSDB_NORTHBOUND,
    DPS_OVSDB_VSWITCH,
};

/* Which database a file has; its first 64 KiB are enough. */
enum dps_ovsdb_kind dps_ovsdb_kind_of_file(struct dps_slice text);
