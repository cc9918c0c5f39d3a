/* The sampler's account of itself, which ends every tick like one more source. */
#pragma once

#include <stdatomic.h>

#include "source/source.h"

enum {
    DPS_COST_SELF,
    DPS_COST_SOURCES,
    DPS_COST_N_TABLES
};

extern const struct dps_table dps_cost_tables[DPS_COST_N_TABLES];

/* What reading one source has cost.  A slow source adds to it from its own thread. */
struct dps_source_cost {
    struct dps_row *row;
    atomic_uint_fast64_t read_ns, n_failures;
};

/* All zeros, followed by dps_cost_open(), is a fresh account. */
struct dps_sampler_cost {
    uint64_t n_ticks, n_missed;
    dps_own_use_fn *own_use; /* NULL if the whole process is ours. */
    int64_t earlier_cpu_ns;  /* What that said when we began. */

    struct dps_block blocks[DPS_COST_N_TABLES];
    struct dps_block *block_list[DPS_COST_N_TABLES];
    DPS_ARRAY(struct dps_source_cost *) sources;
    struct dps_frame frame;
};

int dps_cost_open(struct dps_sampler_cost *cost, struct dps_error *err);
void dps_cost_close(struct dps_sampler_cost *cost);

/* Returns the entry for a source, which 'cost' owns; or NULL if memory ran out. */
struct dps_source_cost *dps_cost_add_source(struct dps_sampler_cost *cost, const char *name);

/* Counts a tick, and fills 'cost->frame' as a source would. */
void dps_cost_read(struct dps_sampler_cost *cost);
