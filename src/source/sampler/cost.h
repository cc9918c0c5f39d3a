/* The sampler's account of itself, as one more source, whose frame ends every tick. */
#pragma once

#include "source/instance.h"

#define DPS_COST_N_TABLES 2
extern const struct dps_table dps_cost_tables[DPS_COST_N_TABLES];

extern const struct dps_source_class dps_cost_source;

/* The state of that source, which the sampler fills. */
struct dps_sampler_cost {
    uint64_t n_ticks, n_missed;
    dps_own_use_fn *own_use; /* NULL if the whole process is ours. */
    int64_t earlier_cpu_ns;  /* What own_use() said when we began. */
    /* A companion follows its source and shares its row.  They must not change after a read. */
    DPS_ARRAY(const struct dps_source *) sources;
};
