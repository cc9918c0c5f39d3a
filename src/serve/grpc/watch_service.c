/* Watch.  All watchers of one clearance get the same recording, which is encoded once; a newcomer
 * joins it at a key point that is made for it.  It is kept back to where the slowest of them is. */
#include <dpscope.pb-c.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "serve/grpc/watch.h"
#include "store/chunk.h"

#define PIECE_BYTES ((size_t)256 * 1024)
#define MAX_BACKLOG_BYTES ((size_t)64 << 20)

/* One record of the recording, as gRPC messages.  Only 'next' changes once it is in a backlog. */
struct packed_record {
    struct packed_record *_Atomic next;
    struct dps_buf messages;
    bool is_key;
    uint64_t position; /* The memory that all earlier records have taken. */
};

/* The recording for the watchers of one clearance. */
struct dps_watch_stream {
    size_t n_watchers;

    /* The backlog is never empty.  The sampler's threads append to it, and the loop's frees it. */
    struct packed_record *oldest, *_Atomic newest;

    /* Under the service's lock. */
    struct dps_redactor redactor;
    struct dps_encoder *encoder; /* NULL while nobody watches. */
    bool has_begun;
    bool has_failed;
};

/* The state of a call. */
struct watcher {
    struct dps_watch_stream *stream;
    const struct packed_record *record; /* The last that it has taken or passed over. */
    bool has_key_point;
};

struct dps_watch_service {
    struct dps_grpc_service base;
    const struct dps_served_host *host;
    bool controls_sampler, is_sampling;
    char interval[24]; /* The value of DPS_HEADER_INTERVAL. */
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

static void free_record(struct packed_record *packed)
{
    if (packed)
        dps_buf_free(&packed->messages);
    free(packed);
}

static bool append_chunk(struct dps_watch_service *service, struct dps_watch_stream *stream)
{
    struct dps_error err;
    dps_encoder_cut(stream->encoder, &service->chunk);
    struct packed_record *last = stream->newest, *packed = calloc(1, sizeof *packed);
    bool ok = packed && !dps_chunk_pack(&service->chunk, service->zstd, &service->record, &err);
    if (ok)
        put_pieces(&packed->messages, service->record.data, service->record.len);
    if (!ok || packed->messages.failed) {
        free_record(packed);
        return false;
    }
    packed->is_key = service->chunk.header.flags & DPS_CHUNK_KEY;
    packed->position = last->position + sizeof *last + last->messages.cap;
    last->next = packed;
    stream->newest = packed;
    return true;
}

void dps_watch_take_frame(void *arg, const struct dps_frame *frame)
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
            stream->has_failed |= !append_chunk(service, stream);
            dps_grpc_service_wake(&service->base);
        }
    }
    if (frame->period_ns && !(frame->flags & DPS_FRAME_SLOW))
        service->is_within_tick = !(frame->flags & DPS_FRAME_ENDS_TICK);
    pthread_mutex_unlock(&service->lock);
}

static struct dps_slice more(struct dps_grpc_call *call)
{
    struct watcher *watcher = call->state;
    while (watcher->record->next) {
        watcher->record = watcher->record->next;
        watcher->has_key_point |= watcher->record->is_key;
        if (watcher->has_key_point)
            return dps_buf_slice(&watcher->record->messages);
    }
    return DPS_SLICE("");
}

static void cancel(struct dps_grpc_call *call, const char *reason)
{
    dps_call_abort(call, NGHTTP2_ENHANCE_YOUR_CALM, DPS_GRPC_RESOURCE_EXHAUSTED, reason);
}

/* Frees the records before 'position', which must be that of a record in the backlog. */
static void shorten_backlog(struct dps_watch_stream *stream, uint64_t position)
{
    while (stream->oldest->position < position) {
        struct packed_record *packed = stream->oldest;
        stream->oldest = packed->next;
        free_record(packed);
    }
}

static void close_stream(struct dps_watch_service *service, struct dps_watch_stream *stream)
{
    pthread_mutex_lock(&service->lock);
    dps_encoder_free(stream->encoder);
    stream->encoder = NULL;
    stream->has_begun = false;
    dps_redactor_free(&stream->redactor);
    pthread_mutex_unlock(&service->lock);
    shorten_backlog(stream, stream->newest->position);
    dps_buf_free(&stream->newest->messages);
}

static void stop_sampling(struct dps_watch_service *service)
{
    if (service->controls_sampler) {
        service->host->stop(service->host->context);
        service->is_within_tick = false;
    }
    service->is_sampling = false;
    EACH_STREAM (stream, service)
        close_stream(service, stream);
    dps_buf_free(&service->chunk.bytes);
    dps_buf_free(&service->record);
}

static void serve_stream(struct dps_watch_service *service, struct dps_watch_stream *stream)
{
    pthread_mutex_lock(&service->lock);
    uint64_t end = stream->newest->position, needed = end;
    bool has_failed = stream->has_failed;
    stream->has_failed = false;
    pthread_mutex_unlock(&service->lock);

    DPS_EACH_CALL (call, service->base.server) {
        const struct watcher *watcher = call->service == &service->base ? call->state : NULL;
        if (!watcher || watcher->stream != stream || call->has_ended)
            continue;
        const struct packed_record *waiting = watcher->record->next;
        if (has_failed)
            cancel(call, "a sample is too large");
        else if (!call->unsent.len)
            dps_call_send(call, more(call));
        else if (waiting && waiting->position + MAX_BACKLOG_BYTES < end)
            cancel(call, "the client has fallen too far behind");
        if (!call->has_ended)
            needed = DPS_MIN(needed, watcher->record->position);
    }
    shorten_backlog(stream, needed);
}

static void woken(struct dps_grpc_service *base)
{
    struct dps_watch_service *service = (struct dps_watch_service *)base;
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
    const struct dps_served_host *host = service->host;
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
    int rc = service->controls_sampler
                 ? host->start(host->context, dps_watch_take_frame, service, err)
                 : 0;
    service->is_sampling = true;
    if (rc)
        stop_sampling(service);
    return rc;
}

static struct dps_watch_stream *choose_stream(struct dps_watch_service *service,
                                              const struct dps_connection *connection)
{
    const struct dps_served_host *host = service->host;
    struct dps_audience audience = host->identify
                                       ? host->identify(host->context, connection->link->socket.fd)
                                       : DPS_FULL_AUDIENCE;
    struct dps_watch_stream *stream = &service->streams[audience.clearance];
    pthread_mutex_lock(&service->lock);
    stream->redactor.audience = audience;
    pthread_mutex_unlock(&service->lock);
    return stream;
}

/* A connection's state is its stream, so that its client is identified only once. */
static void asked(struct dps_grpc_call *call)
{
    struct dps_watch_service *service = (struct dps_watch_service *)call->service;
    void **chosen = &call->connection->states[service->base.index];
    struct dps_watch_stream *stream = *chosen = *chosen ?: choose_stream(service, call->connection);
    struct watcher *watcher = call->state = malloc(sizeof *watcher);
    if (watcher) {
        *watcher = (struct watcher){ .stream = stream, .record = stream->newest };
        stream->n_watchers++;
    }
    char header[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(&(struct dps_file_header){ DPS_FORMAT_VERSION,
                                                    .id = (uint64_t)dps_clock_ns(CLOCK_REALTIME) },
                         header);
    put_pieces(&call->first_message, header, sizeof header);

    struct dps_error err;
    if (!watcher || call->first_message.failed ? dps_no_memory(&err) : join(service, stream, &err))
        dps_call_end(call, DPS_GRPC_UNAVAILABLE, err.text);
    else
        dps_call_send(call, dps_buf_slice(&call->first_message));
}

static void gone(struct dps_grpc_call *call)
{
    struct watcher *watcher = call->state;
    /* Sampling does not stop at once: one read may bring a hundred calls that are cancelled, and
     * each would open all sources anew. */
    if (watcher && !--watcher->stream->n_watchers)
        dps_grpc_service_wake(call->service);
    free(watcher);
}

static void close_service(struct dps_grpc_service *base)
{
    struct dps_watch_service *service = (struct dps_watch_service *)base;
    if (service->is_sampling)
        stop_sampling(service);
    EACH_STREAM (stream, service)
        free_record(stream->oldest);
    ZSTD_freeCCtx(service->zstd);
}

struct dps_watch_service *dps_watch_service_add(struct dps_server *server,
                                                const struct dps_served_host *host,
                                                bool controls_sampler)
{
    static const struct dps_grpc_service_class class = {
        .name = DPS_SERVICE_FRAMES,
        .methods = { { DPS_PATH_WATCH, .asked = asked, .gone = gone, .more = more } },
        .woken = woken,
        .close = close_service,
    };
    struct dps_watch_service *service = dps_server_add(server, &class, sizeof *service);
    if (!service)
        return NULL;
    service->host = host;
    service->controls_sampler = controls_sampler;
    pthread_mutex_init(&service->lock, NULL);
    EACH_STREAM (stream, service) {
        if (!(stream->oldest = calloc(1, sizeof *stream->oldest)))
            return NULL;
        stream->newest = stream->oldest;
    }
    snprintf(service->interval, sizeof service->interval, "%" PRId64, host->origin->interval_ns);
    service->base.header = dps_grpc_header(DPS_HEADER_INTERVAL, service->interval);
    service->zstd = ZSTD_createCCtx();
    return service->zstd ? service : NULL;
}
