/* Reads the output of dump-tables, meter-stats, dump-groups and dump-group-stats where it stands
 * between the flows of an input. */
#pragma once

#include "ovs/flow/dump.h"

/* A piece of an input, and the flows in it. */
struct dps_flow_excerpt {
    struct dps_slice text;
    const struct dps_flow *flows;
    size_t n_flows;
};

typedef DPS_ARRAY(struct dps_flow_excerpt) dps_excerpts;

/* Fills 'dump->statistics'.  Of a table, meter or group that is listed twice, the later counts.
 * False if memory ran out. */
bool dps_read_statistics(struct dps_dump *dump, const dps_excerpts *excerpts);
