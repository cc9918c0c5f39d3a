/* Follows the flows of one bridge from dump to dump.  Only those that have counted a packet get a
 * row: most of a large pipeline is never hit. */
#pragma once

#include "base/map.h"
#include "ovs/flow/drop/drop.h"
#include "source/ovs/drops.h"
#include "source/ovs/flow_text.h"

/* What all bridges share. */
struct dps_ovs_rows {
    struct dps_block *flows;
    struct dps_ovs_drops fates[DPS_NOT_LOST + 1];
    struct dps_ovs_names names;
};

struct dps_ovs_hit {
    struct dps_row *row;
    struct dps_flow *text; /* Owned; NULL if ovs-ofctl could not give it. */
    uint64_t serial;       /* Changes when the flow's counters start again. */
    uint64_t cookie, packets, bytes, age;

    /* Its counters in the dump before; or in this one, if its actions have changed meanwhile. */
    uint64_t packets_before, bytes_before;

    uint32_t actions_sum;
    /* If not 0, the generation of OVN's names that lacked some of this flow's. */
    unsigned lacking_in;
};

/* All zeros knows nothing. */
struct dps_ovs_hits {
    DPS_MAP(struct dps_ovs_hit) all; /* By table, priority and match. */
    uint64_t last_serial;

    /* If not 0, a time at which every other flow had counted nothing, or was not there. */
    int64_t complete_ns;
};

/* Brings the rows up to 'entries', which are from dps_openflow_hit_flows(). */
int dps_ovs_hits_update(struct dps_ovs_hits *hits, struct dps_ovs_rows *rows, const char *bridge,
                        struct dps_slice entries, uint8_t version, struct dps_error *err);

/* Ends all rows, and leaves 'complete_ns' as it is. */
void dps_ovs_hits_clear(struct dps_ovs_hits *hits, struct dps_ovs_rows *rows);
