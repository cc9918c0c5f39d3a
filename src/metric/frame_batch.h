/* Copies of frames, so that some threads can work on them while another reads on. */
#pragma once

#include "base/arena.h"
#include "metric/frame.h"

/* All zeros is an empty batch. */
struct dps_batch {
    DPS_ARRAY(struct dps_frame) frames;
    DPS_ARRAY(struct dps_block *) owners; /* The blocks that hold references to their rows. */
    struct dps_arena arena;
    size_t n_bytes;
};

/* False if memory ran out. */
bool dps_batch_add(struct dps_batch *batch, const struct dps_frame *frame);

/* Large enough to be worth starting a thread for, and small enough to stay in a cache. */
static inline bool dps_batch_is_full(const struct dps_batch *batch)
{
    return batch->n_bytes >= (size_t)4 << 20;
}

void dps_batch_clear(struct dps_batch *batch);
void dps_batch_free(struct dps_batch *batch);
