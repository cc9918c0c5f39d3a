/* Applies the transactions of a database to a store.  These return false if memory ran out. */
#pragma once

#include "ovs/db/parser.h"

/* Set 'store', and leave the rest zero. */
struct dps_ovsdb_replay {
    struct dps_ovsdb_store *store;

    /* The sets and maps that diffs have changed, by the address of their cell. */
    DPS_MAP(struct dps_ovsdb_diffs) diffs;
    struct dps_arena arena;
};

/* Notes which of the store's tables and columns exist, and their types. */
void dps_ovsdb_take_schema(struct dps_ovsdb_store *store, const json_t *schema);

bool dps_ovsdb_apply(struct dps_ovsdb_replay *replay, const struct dps_ovsdb_change *change,
                     bool is_diff);

/* Works the diffs into their cells.  Call it after the last change. */
bool dps_ovsdb_settle(struct dps_ovsdb_replay *replay);

void dps_ovsdb_replay_free(struct dps_ovsdb_replay *replay);
