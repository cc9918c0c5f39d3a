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

/* One record of the recording, as gRPC messages. */
struct packed_record {
    struct dps_buf messages;
    bool is_key;
    uint64_t position; /* The memory that all earlier records have taken. */
};

typedef DPS_ARRAY(struct packed_record) packed_records;

/* The recording for the watchers of one clearance. */
struct dps_watch_stream {
    size_t n_watchers;
    packed_records backlog;
    uint64_t first_number, end_position; /* Of the backlog. */

    /* Under the service's lock. */
    struct dps_redactor redactor;
    struct dps_encoder *encoder; /* NULL while nobody watches. */
    bool has_begun;
    packed_records queue;
    bool has_failed;
};

/* The state of a call. */
struct watcher {
    struct dps_watch_stream *stream;
    uint64_t next_record;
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

static void free_records(packed_records *list)
{
    DPS_EACH (packed, list)
        dps_buf_free(&packed->messages);
    dps_array_free(list);
}

static bool queue_chunk(struct dps_watch_service *service, struct dps_watch_stream *stream)
{
    struct dps_error err;
    dps_encoder_cut(stream->encoder, &service->chunk);
    if (dps_chunk_pack(&service->chunk, service->zstd, &service->record, &err))
        return false;
    struct packed_record packed = { .is_key = service->chunk.header.flags & DPS_CHUNK_KEY };
    put_pieces(&packed.messages, service->record.data, service->record.len);
    if (!packed.messages.failed && dps_array_push(&stream->queue, packed))
        return true;
    dps_buf_free(&packed.messages);
    return false;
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
            stream->has_failed |= !queue_chunk(service, stream);
            dps_grpc_service_wake(&service->base);
        }
    }
    if (frame->period_ns && !(frame->flags & DPS_FRAME_SLOW))
        service->is_within_tick = !(frame->flags & DPS_FRAME_ENDS_TICK);
    pthread_mutex_unlock(&service->lock);
}

static bool is_watcher(const struct dps_watch_service *service, const struct dps_grpc_call *call,
                       const struct dps_watch_stream *stream)
{
    const struct watcher *watcher = call->service == &service->base ? call->state : NULL;
    return watcher && watcher->stream == stream && !call->has_ended;
}

static struct dps_slice more(struct dps_grpc_call *call)
{
    struct watcher *watcher = call->state;
    const struct dps_watch_stream *stream = watcher->stream;
    while (watcher->next_record < stream->first_number + stream->backlog.n) {
        const struct packed_record *packed =
            &stream->backlog.at[watcher->next_record++ - stream->first_number];
        watcher->has_key_point |= packed->is_key;
        if (watcher->has_key_point)
            return dps_buf_slice(&packed->messages);
    }
    return DPS_SLICE("");
}

/* The index in the backlog of the first record that the call still needs. */
static size_t first_needed(const struct dps_watch_stream *stream, const struct dps_grpc_call *call)
{
    const struct watcher *watcher = call->state;
    return watcher->next_record - stream->first_number -
           (watcher->has_key_point && call->unsent.len);
}

static void cancel(struct dps_grpc_call *call, const char *reason)
{
    dps_call_abort(call, NGHTTP2_ENHANCE_YOUR_CALM, DPS_GRPC_RESOURCE_EXHAUSTED, reason);
}

static void hand_out(struct dps_watch_stream *stream, struct dps_grpc_call *call)
{
    if (!call->unsent.len) {
        dps_call_send(call, more(call));
        return;
    }
    size_t first = first_needed(stream, call);
    if (first + 1 < stream->backlog.n && stream->backlog.at[stream->backlog.n - 1].position -
                                                 stream->backlog.at[first + 1].position >
                                             MAX_BACKLOG_BYTES)
        cancel(call, "the client has fallen too far behind");
}

/* Takes the records over.  False if memory ran out. */
static bool extend_backlog(struct dps_watch_stream *stream, packed_records *fresh)
{
    bool ok = dps_array_reserve(&stream->backlog, stream->backlog.n + fresh->n);
    for (size_t i = 0; ok && i < fresh->n; i++) {
        fresh->at[i].position = stream->end_position;
        stream->end_position += sizeof *fresh->at + fresh->at[i].messages.cap;
        stream->backlog.at[stream->backlog.n++] = fresh->at[i];
    }
    fresh->n = ok ? 0 : fresh->n;
    free_records(fresh);
    return ok;
}

static void shorten_backlog(struct dps_watch_stream *stream, size_t n_gone)
{
    packed_records *backlog = &stream->backlog;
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
    free_records(&stream->queue);
    pthread_mutex_unlock(&service->lock);
    free_records(&stream->backlog);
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
    packed_records queue = stream->queue;
    bool has_failed = stream->has_failed;
    stream->queue = (packed_records){ 0 };
    stream->has_failed = false;
    pthread_mutex_unlock(&service->lock);

    has_failed |= !extend_backlog(stream, &queue);
    size_t n_unneeded = stream->backlog.n;
    DPS_EACH_CALL (call, service->base.server) {
        if (has_failed && is_watcher(service, call, stream))
            cancel(call, "a sample is too large");
        if (is_watcher(service, call, stream))
            hand_out(stream, call);
        if (is_watcher(service, call, stream))
            n_unneeded = DPS_MIN(n_unneeded, first_needed(stream, call));
    }
    shorten_backlog(stream, n_unneeded);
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
        *watcher = (struct watcher){ .stream = stream,
                                     .next_record = stream->first_number + stream->backlog.n };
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

static nghttp2_nv interval_header(struct dps_grpc_service *base)
{
    struct dps_watch_service *service = (struct dps_watch_service *)base;
    snprintf(service->interval, sizeof service->interval, "%" PRId64,
             service->host->origin->interval_ns);
    return dps_grpc_header(DPS_HEADER_INTERVAL, service->interval);
}

static void close_service(struct dps_grpc_service *base)
{
    struct dps_watch_service *service = (struct dps_watch_service *)base;
    if (service->is_sampling)
        stop_sampling(service);
    ZSTD_freeCCtx(service->zstd);
}

struct dps_watch_service *dps_watch_service_add(struct dps_server *server,
                                                const struct dps_served_host *host,
                                                bool controls_sampler)
{
    static const struct dps_grpc_service_class class = {
        .name = DPS_SERVICE_FRAMES,
        .methods = { { DPS_PATH_WATCH, .asked = asked, .gone = gone, .more = more } },
        .header = interval_header,
        .woken = woken,
        .close = close_service,
    };
    struct dps_watch_service *service = dps_server_add(server, &class, sizeof *service);
    if (!service)
        return NULL;
    service->host = host;
    service->controls_sampler = controls_sampler;
    pthread_mutex_init(&service->lock, NULL);
    service->zstd = ZSTD_createCCtx();
    return service->zstd ? service : NULL;
}
