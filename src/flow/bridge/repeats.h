/* Judges two dumps by their flows, where no name says whether they are of one bridge. */
#pragma once

#include "flow/bridge/bridges.h"

/* Whether most flows are in both, have aged alike, and have no lower counter in 'later'.  Sets
 * '*failed' if memory ran out. */
bool dps_is_later_dump(const struct dps_bridges *bridges, const struct dps_input_section *earlier,
                       const struct dps_input_section *later, bool *failed);

/* Whether each has one table, and 'later' a higher one, as from "table=0" and then "table=1". */
bool dps_is_next_table(const struct dps_bridges *bridges, const struct dps_input_section *earlier,
                       const struct dps_input_section *later);
