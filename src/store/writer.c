#include "store/writer.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/thread.h"
#include "store/chunk.h"

/* Leaves a tenth of the promised second for the write itself. */
#define FLUSH_INTERVAL_NS (900 * DPS_MS)
#define EARLY_FLUSH_BYTES ((size_t)1 << 20)
#define MAX_PENDING_BYTES ((size_t)64 << 20)

struct dps_writer {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct dps_encoder *encoder;
    uint64_t n_dropped;            /* Frames since the last one that was accepted. */
    struct dps_frame last_dropped; /* Only its time and clock are valid. */
    uint64_t flushes_asked, flushes_done;
    struct dps_writer_totals totals;
    bool confirm_asked; /* dps_writer_confirm() is yet to be carried out. */
    bool finishing;
    bool taking_back; /* The start has failed, and nothing more is to be written. */
    int status;
    struct dps_error error;

    /* While the thread runs, only it uses what follows. */
    struct dps_target target;
    struct dps_chunk chunk;
    struct dps_buf record;
    ZSTD_CCtx *zstd;
    int64_t interval_ns;
    bool rotate_next;

    pthread_t thread;
    bool started;
    int done_fd;
};

static int write_end(struct dps_writer *writer, struct dps_error *err)
{
    char bytes[DPS_RECORD_HEADER_BYTES];
    dps_record_header_pack(&(struct dps_record_header){ .type = DPS_RECORD_END }, bytes);
    return dps_target_write(&writer->target, bytes, sizeof bytes, err)
               ?: dps_target_end_file(&writer->target, err);
}

static int write_chunk(struct dps_writer *writer, struct dps_error *err)
{
    int rc = dps_chunk_pack(&writer->chunk, writer->zstd, &writer->record, err);
    if (!rc && writer->rotate_next)
        rc = write_end(writer, err) ?: dps_target_start_segment(&writer->target, true, err);
    return rc ?: dps_target_write(&writer->target, writer->record.data, writer->record.len, err);
}

/* Called with the lock, which it lets go of meanwhile. */
static void flush(struct dps_writer *writer, bool last)
{
    uint64_t asked = writer->flushes_asked;
    dps_encoder_cut(writer->encoder, &writer->chunk);
    bool any = writer->chunk.bytes.len || writer->chunk.bytes.failed;
    if (any)
        dps_ring_count(&writer->target.ring, writer->chunk.header.time_ns, writer->interval_ns);

    /* A segment must start with a key point, so rotation is decided one chunk ahead. */
    bool rotate = any && !writer->rotate_next && dps_ring_is_due(&writer->target.ring);
    if (rotate)
        dps_encoder_force_key(writer->encoder);
    bool confirm = writer->confirm_asked;
    writer->confirm_asked = false;
    pthread_mutex_unlock(&writer->lock);

    struct dps_error err;
    int rc = confirm ? dps_target_confirm(&writer->target, &err) : 0;
    if (!rc && any)
        rc = write_chunk(writer, &err);
    if (any)
        writer->rotate_next = rotate;
    if (!rc && last)
        rc = write_end(writer, &err);

    pthread_mutex_lock(&writer->lock);
    writer->status = rc;
    if (rc)
        writer->error = err;
    writer->totals.n_bytes = writer->target.total_bytes;
    writer->flushes_done = asked;
    pthread_cond_broadcast(&writer->changed);
}

static bool flush_wanted(const struct dps_writer *writer)
{
    return writer->finishing || writer->confirm_asked ||
           writer->flushes_done != writer->flushes_asked ||
           dps_encoder_pending(writer->encoder) >= EARLY_FLUSH_BYTES;
}

static void *run(void *arg)
{
    struct dps_writer *writer = arg;
    pthread_mutex_lock(&writer->lock);
    int64_t deadline_ns = dps_now_ns() + FLUSH_INTERVAL_NS;
    for (bool last = false; !last && !writer->status;) {
        while (!flush_wanted(writer) && dps_now_ns() < deadline_ns)
            dps_cond_wait_until(&writer->changed, &writer->lock, deadline_ns);
        deadline_ns = dps_now_ns() + FLUSH_INTERVAL_NS;
        last = writer->finishing;
        if (!writer->taking_back)
            flush(writer, last);
    }
    pthread_mutex_unlock(&writer->lock);
    eventfd_write(writer->done_fd, 1);
    return NULL;
}

static int start(struct dps_writer *writer, const struct dps_target_opts *opts,
                 const struct dps_origin *origin, struct dps_error *err)
{
    writer->done_fd = eventfd(0, EFD_CLOEXEC);
    if (writer->done_fd < 0)
        return dps_fail(err, -errno, "cannot create %s", opts->path);
    writer->interval_ns = origin->interval_ns;
    writer->encoder = dps_encoder_new(origin);
    writer->zstd = ZSTD_createCCtx();
    if (!writer->encoder || !writer->zstd)
        return dps_no_memory(err);

    int rc = dps_target_open(&writer->target, opts, err);
    const struct dps_ring *ring = &writer->target.ring;
    if (!rc && ring->segments.list.n > 1)
        dps_encoder_continue(writer->encoder, writer->target.header.segment, &ring->past);
    if (!rc)
        rc = dps_thread_start(&writer->thread, "dps-writer", run, writer, err);
    writer->started = !rc;
    return rc;
}

int dps_writer_open(const struct dps_target_opts *opts, const struct dps_origin *origin,
                    struct dps_writer **writerp, struct dps_error *err)
{
    struct dps_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return dps_no_memory(err);
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->changed, NULL);
    writer->target = DPS_TARGET_CLOSED;

    int rc = start(writer, opts, origin, err);
    if (rc) {
        dps_writer_close(writer, true);
        return rc;
    }
    *writerp = writer;
    return 0;
}

static void warn_of_drops(struct dps_writer *writer)
{
    if (!writer->n_dropped || writer->status)
        return;
    struct dps_buf events = { 0 };
    dps_event_warnf(&events, "lost %" PRIu64 " frames: the output could not keep up",
                    writer->n_dropped);
    if (!events.failed) {
        struct dps_frame frame = {
            .source = "store",
            .time_ns = writer->last_dropped.time_ns,
            .clock = writer->last_dropped.clock,
            .events = dps_cursor_over(events.data, events.len),
        };
        dps_encoder_add(writer->encoder, &frame);
        writer->n_dropped = 0;
    }
    dps_buf_free(&events);
}

void dps_writer_add(struct dps_writer *writer, const struct dps_frame *frame)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->status || dps_encoder_pending(writer->encoder) >= MAX_PENDING_BYTES) {
        writer->n_dropped++;
        writer->totals.n_lost_frames++;
        writer->last_dropped = *frame;
    } else {
        warn_of_drops(writer);
        dps_encoder_add(writer->encoder, frame);
        if (flush_wanted(writer))
            pthread_cond_broadcast(&writer->changed);
    }
    pthread_mutex_unlock(&writer->lock);
}

int dps_writer_flush(struct dps_writer *writer, struct dps_error *err)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t asked = ++writer->flushes_asked;
    pthread_cond_broadcast(&writer->changed);
    while (writer->flushes_done < asked && !writer->status)
        pthread_cond_wait(&writer->changed, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
    return dps_writer_status(writer, err);
}

void dps_writer_confirm(struct dps_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->confirm_asked = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

void dps_writer_finish(struct dps_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    warn_of_drops(writer);
    writer->finishing = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

int dps_writer_wait(struct dps_writer *writer, struct dps_error *err)
{
    if (writer->started)
        pthread_join(writer->thread, NULL);
    writer->started = false;
    return dps_writer_status(writer, err);
}

int dps_writer_done_fd(const struct dps_writer *writer)
{
    return writer->done_fd;
}

int dps_writer_status(struct dps_writer *writer, struct dps_error *err)
{
    pthread_mutex_lock(&writer->lock);
    int rc = writer->status;
    if (rc)
        *err = writer->error;
    pthread_mutex_unlock(&writer->lock);
    return rc;
}

struct dps_writer_totals dps_writer_totals(struct dps_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct dps_writer_totals totals = writer->totals;
    pthread_mutex_unlock(&writer->lock);
    return totals;
}

void dps_writer_close(struct dps_writer *writer, bool take_back)
{
    if (!writer)
        return;
    if (writer->started) {
        pthread_mutex_lock(&writer->lock);
        writer->taking_back = take_back;
        pthread_mutex_unlock(&writer->lock);
        dps_writer_finish(writer);
        pthread_join(writer->thread, NULL);
    }
    if (take_back)
        dps_target_take_back(&writer->target);
    else
        dps_asides_delete(&writer->target.replaced);
    dps_target_close(&writer->target);
    dps_close(&writer->done_fd);
    dps_encoder_free(writer->encoder);
    dps_buf_free(&writer->chunk.bytes);
    dps_buf_free(&writer->record);
    ZSTD_freeCCtx(writer->zstd);
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}
