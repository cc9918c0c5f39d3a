/* Spreads a job over a few threads.  The caller's thread is the first of them, and does the share
 * of any that cannot be started. */
#pragma once

#include <stddef.h>

/* More would gain little, and take cores from the dataplane. */
#define DPS_MAX_WORKERS 4

/* For what one worker writes often, so that it shares no cache line with another's. */
#define DPS_PER_WORKER __attribute__((aligned(128)))

/* How many workers are worth starting for 'amount' of work, if each should get 'least'. */
size_t dps_count_workers(size_t amount, size_t least);

/* Calls 'run' with each worker's number, and waits for all. */
void dps_parallel(size_t n_workers, void (*run)(void *job, size_t worker), void *job);

/* For work whose parts take unlike times: each worker has a large piece, and those that finish
 * first take the small ones that follow. */
#define DPS_PIECES_PER_WORKER 5
#define DPS_MAX_PIECES (DPS_PIECES_PER_WORKER * DPS_MAX_WORKERS)

static inline size_t dps_count_pieces(size_t n_workers)
{
    return n_workers > 1 ? DPS_PIECES_PER_WORKER * n_workers : 1;
}

/* Where a piece starts.  'piece' may be the number of pieces, for the end of the last. */
size_t dps_piece_start(size_t amount, size_t piece, size_t n_workers);

/* Calls 'run' with each piece's number, and waits for all.  The first runs on this thread. */
void dps_parallel_pieces(size_t n_workers, size_t n_pieces, void (*run)(void *job, size_t piece),
                         void *job);

/* Where the share of 'worker' starts, and that of the one before it ends. */
static inline size_t dps_share_start(size_t amount, size_t worker, size_t n_workers)
{
    return amount * worker / n_workers;
}
