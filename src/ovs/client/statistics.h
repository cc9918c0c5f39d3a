/* What dump-tables, meter-stats and dump-groups tell about lost packets that no flow's counter
 * shows. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct dps_table_misses {
    uint32_t table;
    uint64_t packets;
};

struct dps_meter_drops {
    uint32_t id;
    uint64_t n_flows; /* The flows with the action meter:ID. */
    uint64_t packets, bytes;
};

/* A group from which no packet goes anywhere. */
struct dps_dead_group {
    uint32_t id;
    bool has_buckets;
};

/* All zeros tells nothing.  Each list has an id at most once. */
struct dps_switch_statistics {
    bool has_tables; /* 'misses' is complete. */
    DPS_ARRAY(struct dps_table_misses) misses;
    uint64_t misses_to_controller; /* The sum over all tables. */

    DPS_ARRAY(struct dps_meter_drops) meters;
    DPS_ARRAY(struct dps_dead_group) dead_groups; /* By id. */
};

static inline int dps_dead_groups_compare(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_dead_group *)a)->id,
                       ((const struct dps_dead_group *)b)->id);
}

static inline void dps_switch_statistics_free(struct dps_switch_statistics *statistics)
{
    dps_array_free(&statistics->misses);
    dps_array_free(&statistics->meters);
    dps_array_free(&statistics->dead_groups);
    *statistics = (struct dps_switch_statistics){ 0 };
}
