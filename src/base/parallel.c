#include "base/parallel.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/thread.h"

size_t dps_count_workers(size_t amount, size_t least)
{
    if (amount / least < 2)
        return 1;
    cpu_set_t cpus;
    size_t n_cpus = sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
    return DPS_MIN(amount / least, DPS_MIN(n_cpus, DPS_MAX_WORKERS));
}

size_t dps_piece_start(size_t amount, size_t piece, size_t n_workers)
{
    size_t large = n_workers > 1 ? amount / 5 * 4 : amount;
    if (piece <= n_workers)
        return dps_share_start(large, piece, n_workers);
    return large + dps_share_start(amount - large, piece - n_workers,
                                   dps_count_pieces(n_workers) - n_workers);
}

struct parallel_worker {
    void (*run)(void *job, size_t piece);
    void *job;
    size_t first_piece, n_pieces;
    atomic_size_t *n_taken; /* Shared by all workers. */
    pthread_t thread;
    bool started;
};

static void *work(void *arg)
{
    struct parallel_worker *worker = arg;
    for (size_t piece = worker->first_piece; piece < worker->n_pieces; piece = (*worker->n_taken)++)
        worker->run(worker->job, piece);
    return NULL;
}

void dps_parallel_pieces(size_t n_workers, size_t n_pieces, void (*run)(void *job, size_t piece),
                         void *job)
{
    atomic_size_t n_taken = n_workers;
    struct parallel_worker workers[DPS_MAX_WORKERS];
    for (size_t i = 0; i < n_workers; i++) {
        struct dps_error ignored;
        workers[i] = (struct parallel_worker){ run, job, .first_piece = i, n_pieces, &n_taken };
        workers[i].started =
            i && !dps_thread_start(&workers[i].thread, "dps-worker", work, &workers[i], &ignored);
    }
    for (size_t i = 0; i < n_workers; i++) {
        if (workers[i].started)
            pthread_join(workers[i].thread, NULL);
        else
            work(&workers[i]);
    }
}

void dps_parallel(size_t n_workers, void (*run)(void *job, size_t worker), void *job)
{
    dps_parallel_pieces(n_workers, n_workers, run, job);
}
