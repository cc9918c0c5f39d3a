/* Watch.  All watchers of one clearance get the same recording, which is encoded once; a newcomer
 * joins it at a key point that is made for it.  It is kept back to where the slowest of them is. */
#include <dpscope.pb-c.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "net/grpc/server.h"
#include "store/chunk.h"

#define PIECE_BYTES ((size_t)256 * 1024)
#define MAX_BACKLOG_BYTES ((size_t)64 << 20)

/* A record as messages. */
struct parcel {
    struct dps_buf messages;
    bool is_key;
    uint64_t position; /* The memory of all before it. */
};

typedef DPS_ARRAY(struct parcel) parcels;

/* The recording for the watchers of one clearance. */
struct dps_watch_stream {
    size_t n_watchers;
    parcels backlog;
    uint64_t first_number, end_position; /* Of the backlog. */

    /* Under the service's lock. */
    struct dps_redactor redactor;
    struct dps_encoder *encoder; /* NULL while nobody watches. */
    bool has_begun;
    parcels queue;
    bool has_failed;
};

struct dps_watch_service {
    struct dps_server *server;
    bool is_sampling;
    struct event *ready;
    int ready_fd;
    struct dps_watch_stream streams[DPS_N_CLEARANCES];

    pthread_mutex_t lock; /* The sampler's threads use all that follows. */
    bool is_within_tick;
    struct dps_chunk chunk;
    struct dps_buf record;
    ZSTD_CCtx *zstd;
};

#define EACH_STREAM(stream, service)                              \
    for (struct dps_watch_stream * (stream) = (service)->streams; \
         (stream) < (service)->streams + DPS_N_CLEARANCES; (stream)++)

static void put_pieces(struct dps_buf *out, const char *bytes, size_t len)
{
    Dpscope__V1__Piece piece = DPSCOPE__V1__PIECE__INIT;
    for (size_t at = 0; at < len; at += PIECE_BYTES) {
        piece.data = (ProtobufCBinaryData){ DPS_MIN(len - at, PIECE_BYTES), (uint8_t *)bytes + at };
        dps_grpc_put_message(out, &piece.base);
    }
}

static void free_parcels(parcels *list)
{
    DPS_EACH (parcel, list)
        dps_buf_free(&parcel->messages);
    dps_array_free(list);
}

static bool queue_chunk(struct dps_watch_service *service, struct dps_watch_stream *stream)
{
    struct dps_error err;
    dps_encoder_cut(stream->encoder, &service->chunk);
    if (dps_chunk_pack(&service->chunk, service->zstd, &service->record, &err))
        return false;
    struct parcel parcel = { .is_key = service->chunk.header.flags & DPS_CHUNK_KEY };
    put_pieces(&parcel.messages, service->record.data, service->record.len);
    if (!parcel.messages.failed && dps_array_push(&stream->queue, parcel))
        return true;
    dps_buf_free(&parcel.messages);
    return false;
}

static void take_frame(void *arg, const struct dps_frame *frame)
{
    struct dps_watch_service *service = arg;
    pthread_mutex_lock(&service->lock);
    EACH_STREAM (stream, service) {
        /* A recording starts with a whole tick. */
        stream->has_begun = stream->encoder && (stream->has_begun || !service->is_within_tick);
        if (!stream->has_begun)
            continue;
        const struct dps_frame *shown = dps_redact(&stream->redactor, frame);
        if (shown)
            dps_encoder_add(stream->encoder, shown);
        stream->has_failed |= !shown;
        if (frame->flags & (DPS_FRAME_ENDS_TICK | DPS_FRAME_SLOW)) {
            stream->has_failed |= !queue_chunk(service, stream);
            eventfd_write(service->ready_fd, 1);
        }
    }
    if (frame->period_ns && !(frame->flags & DPS_FRAME_SLOW))
        service->is_within_tick = !(frame->flags & DPS_FRAME_ENDS_TICK);
    pthread_mutex_unlock(&service->lock);
}

static bool is_watcher(const struct dps_grpc_call *call, const struct dps_watch_stream *stream)
{
    return call->is_asked && call->method == DPS_METHOD_WATCH && !call->has_ended &&
           call->connection->watched == stream;
}

struct dps_slice dps_watch_more(struct dps_grpc_call *call)
{
    const struct dps_watch_stream *stream = call->connection->watched;
    while (call->next_parcel < stream->first_number + stream->backlog.n) {
        const struct parcel *parcel =
            &stream->backlog.at[call->next_parcel++ - stream->first_number];
        call->is_in_step |= parcel->is_key;
        if (call->is_in_step)
            return dps_buf_slice(&parcel->messages);
    }
    return DPS_SLICE("");
}

/* The index in the backlog of the first parcel that it still needs. */
static size_t first_needed(const struct dps_watch_stream *stream, const struct dps_grpc_call *call)
{
    return call->next_parcel - stream->first_number - (call->is_in_step && call->unsent.len);
}

static void cancel(struct dps_grpc_call *call, const char *reason)
{
    dps_call_abort(call, NGHTTP2_ENHANCE_YOUR_CALM, DPS_GRPC_RESOURCE_EXHAUSTED, reason);
}

static void hand_out(struct dps_watch_stream *stream, struct dps_grpc_call *call)
{
    if (!call->unsent.len) {
        dps_call_send(call, dps_watch_more(call));
        return;
    }
    size_t first = first_needed(stream, call);
    if (first + 1 < stream->backlog.n && stream->backlog.at[stream->backlog.n - 1].position -
                                                 stream->backlog.at[first + 1].position >
                                             MAX_BACKLOG_BYTES)
        cancel(call, "the client has fallen too far behind");
}

/* Takes the parcels over.  False if memory ran out. */
static bool extend_backlog(struct dps_watch_stream *stream, parcels *fresh)
{
    bool ok = dps_array_reserve(&stream->backlog, stream->backlog.n + fresh->n);
    for (size_t i = 0; ok && i < fresh->n; i++) {
        fresh->at[i].position = stream->end_position;
        stream->end_position += sizeof *fresh->at + fresh->at[i].messages.cap;
        stream->backlog.at[stream->backlog.n++] = fresh->at[i];
    }
    fresh->n = ok ? 0 : fresh->n;
    free_parcels(fresh);
    return ok;
}

static void shorten_backlog(struct dps_watch_stream *stream, size_t n_gone)
{
    parcels *backlog = &stream->backlog;
    for (size_t i = 0; i < n_gone; i++)
        dps_buf_free(&backlog->at[i].messages);
    backlog->n -= n_gone;
    stream->first_number += n_gone;
    if (n_gone)
        memmove(backlog->at, backlog->at + n_gone, backlog->n * sizeof *backlog->at);
}

static void close_stream(struct dps_watch_service *service, struct dps_watch_stream *stream)
{
    pthread_mutex_lock(&service->lock);
    dps_encoder_free(stream->encoder);
    stream->encoder = NULL;
    stream->has_begun = false;
    dps_redactor_free(&stream->redactor);
    free_parcels(&stream->queue);
    pthread_mutex_unlock(&service->lock);
    free_parcels(&stream->backlog);
}

static void stop_sampling(struct dps_watch_service *service)
{
    const struct dps_served_host *host = service->server->host;
    host->stop(host->context);
    service->is_sampling = service->is_within_tick = false;
    EACH_STREAM (stream, service)
        close_stream(service, stream);
    dps_buf_free(&service->chunk.bytes);
    dps_buf_free(&service->record);
}

static void serve_stream(struct dps_watch_service *service, struct dps_watch_stream *stream)
{
    pthread_mutex_lock(&service->lock);
    parcels queue = stream->queue;
    bool has_failed = stream->has_failed;
    stream->queue = (parcels){ 0 };
    stream->has_failed = false;
    pthread_mutex_unlock(&service->lock);

    has_failed |= !extend_backlog(stream, &queue);
    size_t n_unneeded = stream->backlog.n;
    DPS_EACH_CALL (call, service->server) {
        if (has_failed && is_watcher(call, stream))
            cancel(call, "a sample is too large");
        if (is_watcher(call, stream))
            hand_out(stream, call);
        if (is_watcher(call, stream))
            n_unneeded = DPS_MIN(n_unneeded, first_needed(stream, call));
    }
    shorten_backlog(stream, n_unneeded);
}

static void on_ready(int fd, short what, void *arg)
{
    struct dps_watch_service *service = arg;
    eventfd_read(service->ready_fd, &(eventfd_t){ 0 });
    size_t n_watchers = 0;
    EACH_STREAM (stream, service) {
        if (stream->n_watchers)
            serve_stream(service, stream);
        else
            close_stream(service, stream);
        n_watchers += stream->n_watchers;
    }
    if (!n_watchers && service->is_sampling)
        stop_sampling(service);
}

static int join(struct dps_watch_service *service, struct dps_watch_stream *stream,
                struct dps_error *err)
{
    const struct dps_served_host *host = service->server->host;
    pthread_mutex_lock(&service->lock);
    if (stream->encoder)
        dps_encoder_force_key(stream->encoder);
    else
        stream->encoder = dps_encoder_new(host->origin);
    stream->redactor.owes_notice = true;
    pthread_mutex_unlock(&service->lock);
    if (!stream->encoder)
        return dps_no_memory(err);
    if (service->is_sampling)
        return 0;
    int rc = host->start(host->context, take_frame, service, err);
    service->is_sampling = true;
    if (rc)
        stop_sampling(service);
    return rc;
}

static struct dps_watch_stream *choose_stream(const struct dps_connection *connection)
{
    const struct dps_served_host *host = connection->server->host;
    struct dps_watch_service *service = connection->server->watch;
    struct dps_audience audience = host->identify
                                       ? host->identify(host->context, connection->link->socket.fd)
                                       : DPS_FULL_AUDIENCE;
    struct dps_watch_stream *stream = &service->streams[audience.clearance];
    pthread_mutex_lock(&service->lock);
    stream->redactor.audience = audience;
    pthread_mutex_unlock(&service->lock);
    return stream;
}

void dps_watch_asked(struct dps_grpc_call *call)
{
    struct dps_connection *connection = call->connection;
    struct dps_watch_stream *stream = connection->watched =
        connection->watched ?: choose_stream(connection);
    stream->n_watchers++;
    char header[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(&(struct dps_file_header){ DPS_FORMAT_VERSION,
                                                    .id = (uint64_t)dps_clock_ns(CLOCK_REALTIME) },
                         header);
    put_pieces(&call->first_message, header, sizeof header);
    call->next_parcel = stream->first_number + stream->backlog.n;

    struct dps_error err;
    if (call->first_message.failed ? dps_no_memory(&err)
                                   : join(connection->server->watch, stream, &err))
        dps_call_end(call, DPS_GRPC_UNAVAILABLE, err.text);
    else
        dps_call_send(call, dps_buf_slice(&call->first_message));
}

void dps_watch_gone(struct dps_grpc_call *call)
{
    /* Not at once: one read may bring a hundred calls that are cancelled, and each would open all
     * sources anew. */
    if (!--call->connection->watched->n_watchers)
        eventfd_write(call->connection->server->watch->ready_fd, 1);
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
    if (service->is_sampling)
        stop_sampling(service);
    if (service->ready)
        event_free(service->ready);
    dps_close(&service->ready_fd);
    ZSTD_freeCCtx(service->zstd);
    pthread_mutex_destroy(&service->lock);
    free(service);
}
