/* Judges two dumps by their flows, where no name says whether they are of one bridge. */
#pragma once

#include "ovs/flow/bridge/sections.h"

enum dps_relation {
    DPS_UNRELATED,
    DPS_SAME_FLOWS, /* Most flows are in both and have aged alike, or all are copies. */
    DPS_EXCERPT,    /* They are of one bridge, but one has only a part of the other's flows. */
};

/* Sets '*failed' if memory ran out. */
enum dps_relation dps_relate_dumps(const struct dps_input_section *earlier,
                                   const struct dps_input_section *later, bool *failed);

/* Whether each section has one table, and 'later' a higher one, as when "table=0" and then
 * "table=1" was dumped. */
bool dps_is_next_table(const struct dps_input_section *earlier,
                       const struct dps_input_section *later);
