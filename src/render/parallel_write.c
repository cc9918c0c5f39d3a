#include "render/parallel_write.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/file.h"

struct writing {
    int fd;
    size_t n_items, batch;
    dps_renderer *render;
    void *job;

    atomic_size_t n_taken;
    atomic_int rc;

    pthread_mutex_t lock; /* Guards 'n_written', and is held while a batch is written. */
    pthread_cond_t turn;
    size_t n_written;
};

/* Every batch that was taken passes through here, even after a failure: later ones wait for it. */
static void write_in_turn(struct writing *writing, size_t first, const struct dps_buf *buf)
{
    pthread_mutex_lock(&writing->lock);
    while (writing->n_written != first)
        pthread_cond_wait(&writing->turn, &writing->lock);
    if (!writing->rc)
        writing->rc = buf->failed ? -ENOMEM : dps_write_all(writing->fd, buf->data, buf->len);
    writing->n_written += writing->batch;
    pthread_cond_broadcast(&writing->turn);
    pthread_mutex_unlock(&writing->lock);
}

static void write_batches(void *job, size_t worker)
{
    struct writing *writing = job;
    struct dps_buf buf = { 0 };
    for (; !writing->rc; dps_buf_clear(&buf)) {
        size_t first = atomic_fetch_add(&writing->n_taken, writing->batch);
        if (first >= writing->n_items)
            break;
        for (size_t i = first; i < DPS_MIN(first + writing->batch, writing->n_items); i++)
            writing->render(writing->job, worker, i, &buf);
        write_in_turn(writing, first, &buf);
    }
    dps_buf_free(&buf);
}

int dps_parallel_write(struct dps_output *out, size_t n_items, size_t batch, dps_renderer *render,
                       void *job, struct dps_error *err)
{
    int rc = dps_output_flush(out, err);
    if (rc)
        return rc;
    struct writing writing = { .fd = out->fd,
                               .n_items = n_items,
                               .batch = batch,
                               .render = render,
                               .job = job,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .turn = PTHREAD_COND_INITIALIZER };
    dps_parallel(dps_count_workers(n_items, 2 * batch), write_batches, &writing);
    if (writing.rc == -ENOMEM)
        return dps_no_memory(err);
    return writing.rc ? dps_fail(err, writing.rc, "cannot write %s", out->name) : 0;
}
