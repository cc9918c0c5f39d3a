/* What the parser remembers of the last OpenFlow flow.  A switch dumps flows by table and mask, so
 * most have the keys of their neighbour, many of its values, and often its actions.  Text that has
 * passed the checks once need not pass them again. */
#pragma once

#include "ovs/flow/parse/keys.h"

#define DPS_RECENT_PAIRS 16
#define DPS_RECENT_PAIR_BYTES 32

/* A valid flag, or a valid KEY=VALUE of a field, an age or the priority. */
struct dps_recent_pair {
    const struct dps_keyword *name;   /* NULL if there is none. */
    char text[DPS_RECENT_PAIR_BYTES]; /* Its start, and what follows it if it is shorter. */
    size_t len;
    uint16_t priority; /* Its value, if it is the priority. */
};

/* All zeros is empty. */
struct dps_recent_flow {
    struct dps_recent_pair pairs[DPS_RECENT_PAIRS]; /* By their position in the flow. */
    struct dps_buf actions; /* Valid ones of a flow with counters, which ended their line. */
};
