/* Watch.  All watchers get the same recording, which is encoded once; a newcomer joins it at a key
 * point that is made for it.  The sources are sampled only while there is a watcher. */
#include <dpscope.pb-c.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "rpc/server.h"
#include "store/chunk.h"

#define PIECE_BYTES ((size_t)256 * 1024)
#define MAX_BACKLOG_BYTES ((size_t)64 << 20)

/* A record as messages, which the replies of all watchers refer to. */
struct parcel {
    struct dps_buf messages;
    bool is_key;
    unsigned refs;
};

typedef DPS_ARRAY(struct parcel *) parcels;

struct dps_watch_service {
    struct dps_server *server;
    size_t n_watchers;
    bool is_sampling;
    struct event *ready;
    int ready_fd;

    pthread_mutex_t lock; /* The sampler's threads use all that follows. */
    struct dps_encoder *encoder;
    struct dps_chunk chunk;
    struct dps_buf record;
    ZSTD_CCtx *zstd;
    parcels queue;
    bool has_failed;
};

static void put_pieces(struct dps_buf *out, const char *bytes, size_t len)
{
    Dpscope__V1__Piece piece = DPSCOPE__V1__PIECE__INIT;
    for (size_t at = 0; at < len; at += PIECE_BYTES) {
        piece.data = (ProtobufCBinaryData){ DPS_MIN(len - at, PIECE_BYTES), (uint8_t *)bytes + at };
        dps_grpc_put_message(out, &piece.base);
    }
}

static void release(const void *data, size_t len, void *arg)
{
    struct parcel *parcel = arg;
    if (--parcel->refs)
        return;
    dps_buf_free(&parcel->messages);
    free(parcel);
}

static bool queue_chunk(struct dps_watch_service *service)
{
    struct dps_error err;
    dps_encoder_cut(service->encoder, &service->chunk);
    if (dps_chunk_pack(&service->chunk, service->zstd, &service->record, &err))
        return false;
    struct parcel *parcel = malloc(sizeof *parcel);
    if (!parcel)
        return false;
    *parcel = (struct parcel){ .is_key = service->chunk.header.flags & DPS_CHUNK_KEY, .refs = 1 };
    put_pieces(&parcel->messages, service->record.data, service->record.len);
    if (!parcel->messages.failed && dps_array_push(&service->queue, parcel))
        return true;
    release(NULL, 0, parcel);
    return false;
}

static void take_frame(void *arg, const struct dps_frame *frame)
{
    struct dps_watch_service *service = arg;
    pthread_mutex_lock(&service->lock);
    dps_encoder_add(service->encoder, frame);
    if (frame->flags & (DPS_FRAME_ENDS_TICK | DPS_FRAME_SLOW)) {
        service->has_failed |= !queue_chunk(service);
        eventfd_write(service->ready_fd, 1);
    }
    pthread_mutex_unlock(&service->lock);
}

static bool is_watcher(const struct dps_call *call)
{
    return call->is_asked && call->method == DPS_METHOD_WATCH && !call->has_ended;
}

static void hand_out(struct dps_call *call, struct parcel *parcel)
{
    call->is_in_step |= parcel->is_key;
    if (!call->is_in_step)
        return;
    if (evbuffer_get_length(call->reply) > MAX_BACKLOG_BYTES ||
        evbuffer_add_reference(call->reply, parcel->messages.data, parcel->messages.len, release,
                               parcel)) {
        /* A status could only follow all that it has not taken. */
        nghttp2_submit_rst_stream(call->connection->session, 0, call->stream,
                                  NGHTTP2_ENHANCE_YOUR_CALM);
        evbuffer_drain(call->reply, SIZE_MAX);
        dps_call_end(call, DPS_GRPC_RESOURCE_EXHAUSTED, "the client has fallen too far behind");
        return;
    }
    parcel->refs++;
    dps_call_send(call);
}

static void on_ready(int fd, short what, void *arg)
{
    struct dps_watch_service *service = arg;
    eventfd_read(service->ready_fd, &(eventfd_t){ 0 });
    pthread_mutex_lock(&service->lock);
    parcels queue = service->queue;
    bool has_failed = service->has_failed;
    service->queue = (parcels){ 0 };
    service->has_failed = false;
    pthread_mutex_unlock(&service->lock);

    DPS_EACH_CALL (call, service->server) {
        if (has_failed && is_watcher(call))
            dps_call_end(call, DPS_GRPC_RESOURCE_EXHAUSTED, "a sample is too large");
        for (size_t i = 0; i < queue.n && is_watcher(call); i++)
            hand_out(call, queue.at[i]);
    }
    DPS_EACH (parcel, &queue)
        release(NULL, 0, *parcel);
    dps_array_free(&queue);
}

static void stop_sampling(struct dps_watch_service *service)
{
    const struct dps_serve_opts *opts = service->server->opts;
    opts->stop(opts->context);
    service->is_sampling = false;
    dps_encoder_free(service->encoder);
    service->encoder = NULL;
    DPS_EACH (parcel, &service->queue)
        release(NULL, 0, *parcel);
    dps_array_free(&service->queue);
    dps_buf_free(&service->chunk.bytes);
    dps_buf_free(&service->record);
}

static int join(struct dps_watch_service *service, struct dps_error *err)
{
    const struct dps_serve_opts *opts = service->server->opts;
    if (service->is_sampling) {
        pthread_mutex_lock(&service->lock);
        dps_encoder_force_key(service->encoder);
        pthread_mutex_unlock(&service->lock);
        return 0;
    }
    service->encoder = dps_encoder_new(opts->origin);
    int rc = service->encoder ? opts->start(opts->context, take_frame, service, err)
                              : dps_no_memory(err);
    service->is_sampling = true;
    if (rc)
        stop_sampling(service);
    return rc;
}

void dps_watch_asked(struct dps_call *call)
{
    struct dps_watch_service *service = call->connection->server->watch;
    service->n_watchers++;
    char header[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(&(struct dps_file_header){ DPS_FORMAT_VERSION,
                                                    .id = (uint64_t)dps_clock_ns(CLOCK_REALTIME) },
                         header);
    struct dps_buf first = { 0 };
    put_pieces(&first, header, sizeof header);

    struct dps_error err;
    int rc = first.failed || evbuffer_add(call->reply, first.data, first.len) ? dps_no_memory(&err)
                                                                              : join(service, &err);
    if (rc)
        dps_call_end(call, DPS_GRPC_UNAVAILABLE, err.text);
    dps_buf_free(&first);
}

void dps_watch_gone(struct dps_call *call)
{
    struct dps_watch_service *service = call->connection->server->watch;
    if (!--service->n_watchers && service->is_sampling)
        stop_sampling(service);
}

struct dps_watch_service *dps_watch_service_new(struct dps_server *server)
{
    struct dps_watch_service *service = calloc(1, sizeof *service);
    if (!service)
        return NULL;
    service->server = server;
    pthread_mutex_init(&service->lock, NULL);
    service->zstd = ZSTD_createCCtx();
    service->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    service->ready =
        event_new(server->base, service->ready_fd, EV_READ | EV_PERSIST, on_ready, service);
    if (service->zstd && service->ready_fd >= 0 && service->ready &&
        !event_add(service->ready, NULL))
        return service;
    dps_watch_service_free(service);
    return NULL;
}

void dps_watch_service_free(struct dps_watch_service *service)
{
    if (!service)
        return;
    if (service->ready)
        event_free(service->ready);
    dps_close(&service->ready_fd);
    ZSTD_freeCCtx(service->zstd);
    pthread_mutex_destroy(&service->lock);
    free(service);
}
