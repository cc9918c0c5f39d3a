#include "cli/spool.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/slice.h"
#include "base/thread.h"

#define FULL_BYTES ((size_t)16 << 20)

struct cli_spool {
    pthread_t thread;
    int done_fd;

    pthread_mutex_t lock; /* Guards all the rest. */
    pthread_cond_t changed;
    struct dps_buf waiting;
    uint64_t n_added, n_written; /* In bytes. */
    bool is_finished;
    int rc;
};

/* A pipe keeps a write of up to PIPE_BUF bytes in one piece, so COMMAND's output then falls between
 * our lines and not into them.  Called with the lock, which it lets go of meanwhile. */
static int write_lines(struct cli_spool *spool, struct dps_slice rest)
{
    int rc = 0;
    while (rest.len && !rc) {
        size_t len = DPS_MIN(rest.len, (size_t)PIPE_BUF);
        const char *newline = memrchr(rest.at, '\n', len);
        len = newline ? (size_t)(newline - rest.at) + 1 : len;
        pthread_mutex_unlock(&spool->lock);
        rc = dps_write_all(STDOUT_FILENO, rest.at, len);
        pthread_mutex_lock(&spool->lock);
        spool->n_written += len;
        rest = dps_slice_skip(rest, len);
    }
    return rc;
}

static void *run(void *context)
{
    struct cli_spool *spool = context;
    pthread_mutex_lock(&spool->lock);
    while (!spool->rc && (spool->waiting.len || !spool->is_finished)) {
        if (!spool->waiting.len) {
            pthread_cond_wait(&spool->changed, &spool->lock);
            continue;
        }
        struct dps_buf taken = spool->waiting;
        spool->waiting = (struct dps_buf){ 0 };
        int rc = write_lines(spool, dps_buf_slice(&taken));
        spool->rc = spool->rc ?: rc;
        dps_buf_free(&taken);
    }
    pthread_mutex_unlock(&spool->lock);
    eventfd_write(spool->done_fd, 1);
    return NULL;
}

int cli_spool_open(struct cli_spool **spoolp, struct dps_error *err)
{
    struct cli_spool *spool = malloc(sizeof *spool);
    if (!spool)
        return dps_no_memory(err);
    *spool = (struct cli_spool){ .done_fd = eventfd(0, EFD_CLOEXEC),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER };
    int rc = spool->done_fd < 0 ? dps_fail(err, -errno, "cannot make an eventfd")
                                : dps_thread_start(&spool->thread, "spool", run, spool, err);
    if (rc) {
        dps_close(&spool->done_fd);
        free(spool);
        return rc;
    }
    *spoolp = spool;
    return 0;
}

bool cli_spool_is_full(struct cli_spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    bool is_full = spool->rc || spool->n_added - spool->n_written >= FULL_BYTES;
    pthread_mutex_unlock(&spool->lock);
    return is_full;
}

void cli_spool_add(struct cli_spool *spool, const struct dps_buf *lines)
{
    pthread_mutex_lock(&spool->lock);
    dps_buf_append(&spool->waiting, lines);
    spool->n_added += lines->len;
    if (spool->waiting.failed || lines->failed)
        spool->rc = spool->rc ?: -ENOMEM;
    pthread_cond_signal(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
}

void cli_spool_finish(struct cli_spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->is_finished = true;
    pthread_cond_signal(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
}

int cli_spool_done_fd(const struct cli_spool *spool)
{
    return spool->done_fd;
}

uint64_t cli_spool_progress(struct cli_spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    uint64_t n_written = spool->n_written;
    pthread_mutex_unlock(&spool->lock);
    return n_written;
}

int cli_spool_close(struct cli_spool *spool, struct dps_error *err)
{
    if (!spool)
        return 0;
    cli_spool_finish(spool);
    pthread_join(spool->thread, NULL);
    int rc = spool->rc ? dps_fail(err, spool->rc, "cannot write standard output") : 0;
    dps_close(&spool->done_fd);
    dps_buf_free(&spool->waiting);
    free(spool);
    return rc;
}
