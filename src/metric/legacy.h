/* The first release's recordings have no roles, causes, titles or charts.  This supplies them. */
#pragma once

#include "metric/table.h"

/* Goes by the names of the table's metrics and the headings of its columns. */
void dps_legacy_supply_meanings(struct dps_table_storage *storage);
