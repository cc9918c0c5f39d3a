/* Reads the output of dump-tables, meter-stats, dump-groups and dump-group-stats where it stands
 * between the flows of an input. */
#pragma once

#include "ovs/flow/bridge/sections.h"

/* Fills 'dump->statistics'.  Of a table, meter or group that is listed twice, the later counts.
 * False if memory ran out. */
bool dps_read_statistics(struct dps_dump *dump, const dps_section_list *sections);
