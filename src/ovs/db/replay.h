/* Applies the transactions of a database file.  These return false if memory ran out. */
#pragma once

#include "ovs/db/db.h"

bool dps_ovsdb_apply(struct dps_ovsdb *db, const json_t *schema, json_t *transaction);

/* Turns the sets and maps that diffs have changed back into datums.  Call it after the last. */
bool dps_ovsdb_settle(struct dps_ovsdb *db);
