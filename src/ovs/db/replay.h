/* Applies the transactions of a database file.  These return false if memory ran out. */
#pragma once

#include "ovs/db/db.h"

bool dps_ovsdb_apply(struct dps_ovsdb *db, const json_t *schema, json_t *transaction);

/* Must follow the last transaction. */
bool dps_ovsdb_settle(struct dps_ovsdb *db);
