/* Spreads a job over a few threads.  The caller's is the first of them, and does the share of any
 * that cannot be started. */
#pragma once

#include "base/output.h"

/* More would gain little, and take cores from the dataplane. */
#define DPS_MAX_WORKERS 4

/* For what one worker writes often, so that it shares no cache line with another's. */
#define DPS_PER_WORKER __attribute__((aligned(128)))

/* How many workers are worth starting for 'amount' of work, if each should get 'least'. */
size_t dps_count_workers(size_t amount, size_t least);

/* Calls 'run' with each worker's number, and waits for all. */
void dps_parallel(size_t n_workers, void (*run)(void *job, size_t worker), void *job);

/* Where the share of 'worker' starts, and that of the one before it ends. */
static inline size_t dps_share_start(size_t amount, size_t worker, size_t n_workers)
{
    return amount * worker / n_workers;
}

/* Appends item 'index' to 'buf', and marks that as failed if memory ran out. */
typedef void dps_renderer(void *job, size_t worker, size_t index, struct dps_buf *buf);

/* Writes items 0 to 'n_items' - 1 in order, after what is waiting in 'out'.  A worker takes
 * 'batch' of them at a time. */
int dps_parallel_write(struct dps_output *out, size_t n_items, size_t batch, dps_renderer *render,
                       void *job, struct dps_error *err);
