#include <event2/bufferevent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/slice.h"
#include "rpc/readings.h"
#include "rpc/server.h"

#define MAX_CALLS 64
#define MAX_REQUEST_BYTES 4096
#define MAX_UNSENT_BYTES ((size_t)256 * 1024)

/* A client that takes nothing, or that makes no call, is dropped after so long. */
#define STALL_SECONDS 60
#define IDLE_SECONDS 600

static void free_call(struct dps_call *call)
{
    TAILQ_REMOVE(&call->connection->calls, call, link);
    if (call->is_asked && call->method == DPS_METHOD_COUNTS)
        dps_counts_gone(call);
    if (call->is_asked && call->method == DPS_METHOD_WATCH)
        dps_watch_gone(call);
    evbuffer_free(call->reply);
    free(call);
}

void dps_connection_close(struct dps_connection *connection)
{
    LIST_REMOVE(connection, link);
    connection->server->n_connections--;
    nghttp2_session_del(connection->session);
    for (struct dps_call *next, *call = TAILQ_FIRST(&connection->calls); call; call = next) {
        next = TAILQ_NEXT(call, link);
        free_call(call);
    }
    if (connection->pump)
        event_free(connection->pump);
    if (connection->socket)
        bufferevent_free(connection->socket);
    dps_readings_unref(connection->readings);
    free(connection);
}

void dps_call_send(struct dps_call *call)
{
    nghttp2_session_resume_data(call->connection->session, call->stream);
    event_active(call->connection->pump, 0, 0);
}

void dps_call_end(struct dps_call *call, enum dps_grpc_status status, const char *message)
{
    call->has_ended = true;
    call->status = status;
    /* A trailer has only printable ASCII, in which % is an escape. */
    for (size_t i = 0; message[i] && i + 1 < sizeof call->message; i++)
        call->message[i] =
            message[i] >= ' ' && message[i] <= '~' && message[i] != '%' ? message[i] : '?';
    dps_call_send(call);
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t len,
                          uint32_t *flags, nghttp2_data_source *source, void *arg)
{
    struct dps_call *call = source->ptr;
    int n = evbuffer_remove(call->reply, bytes, len);
    if (evbuffer_get_length(call->reply) || !call->has_ended)
        return n > 0 ? n : NGHTTP2_ERR_DEFERRED;

    char status[8];
    snprintf(status, sizeof status, "%d", call->status);
    const nghttp2_nv trailers[] = { dps_grpc_header("grpc-status", status),
                                    dps_grpc_header("grpc-message", call->message) };
    *flags = NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    if (nghttp2_submit_trailer(session, stream, trailers, call->status ? 2 : 1))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return DPS_MAX(n, 0);
}

static int answer(struct dps_call *call)
{
    const nghttp2_nv headers[] = { dps_grpc_header(":status", call->is_grpc ? "200" : "415"),
                                   dps_grpc_header("content-type", "application/grpc") };
    nghttp2_data_provider provider = { { .ptr = call }, read_reply };
    if (nghttp2_submit_response(call->connection->session, call->stream, headers,
                                DPS_COUNT(headers), call->is_grpc ? &provider : NULL))
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    if (!call->is_grpc)
        return 0;
    call->is_asked = call->method && call->n_request_bytes >= DPS_GRPC_PREFIX_BYTES;
    call->connection->has_called |= call->is_asked;
    if (!call->method)
        dps_call_end(call, DPS_GRPC_UNIMPLEMENTED, "there is no such method");
    else if (!call->is_asked)
        dps_call_end(call, DPS_GRPC_INTERNAL, "the request has no message");
    else
        (call->method == DPS_METHOD_COUNTS ? dps_counts_asked : dps_watch_asked)(call);
    return 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
    struct dps_connection *connection = arg;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct dps_call *call = calloc(1, sizeof *call);
    if (!call || !(call->reply = evbuffer_new())) {
        free(call);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    call->connection = connection;
    call->stream = frame->hd.stream_id;
    TAILQ_INSERT_TAIL(&connection->calls, call, link);
    return nghttp2_session_set_stream_user_data(session, call->stream, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *arg)
{
    struct dps_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct dps_slice key = { (const char *)name, name_len },
                     text = { (const char *)value, value_len };
    if (call && dps_slice_is(key, ":path"))
        call->method = dps_slice_is(text, DPS_PATH_COUNTS)  ? DPS_METHOD_COUNTS
                       : dps_slice_is(text, DPS_PATH_WATCH) ? DPS_METHOD_WATCH
                                                            : DPS_NO_METHOD;
    if (call && dps_slice_is(key, "content-type"))
        call->is_grpc = dps_slice_starts(text, "application/grpc");
    return 0;
}

/* No request has a field, so only its length matters. */
static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t len, void *arg)
{
    struct dps_call *call = nghttp2_session_get_stream_user_data(session, stream);
    return call && (call->n_request_bytes += len) > MAX_REQUEST_BYTES ? NGHTTP2_ERR_CALLBACK_FAILURE
                                                                      : 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
    struct dps_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    bool is_request = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    return call && is_request && frame->hd.flags & NGHTTP2_FLAG_END_STREAM ? answer(call) : 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t error, void *arg)
{
    struct dps_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call)
        free_call(call);
    return 0;
}

static void pump(int fd, short what, void *arg)
{
    struct dps_connection *connection = arg;
    struct evbuffer *unsent = bufferevent_get_output(connection->socket);
    const uint8_t *bytes;
    ssize_t n = 0;
    while (evbuffer_get_length(unsent) < MAX_UNSENT_BYTES &&
           (n = nghttp2_session_mem_send(connection->session, &bytes)) > 0) {
        if (evbuffer_add(unsent, bytes, (size_t)n)) {
            n = -1;
            break;
        }
    }
    bool is_over = !nghttp2_session_want_read(connection->session) &&
                   !nghttp2_session_want_write(connection->session) && !evbuffer_get_length(unsent);
    if (n < 0 || is_over)
        dps_connection_close(connection);
}

static void on_readable(struct bufferevent *socket, void *arg)
{
    struct dps_connection *connection = arg;
    struct evbuffer *input = bufferevent_get_input(socket);
    size_t len = evbuffer_get_length(input);
    if (nghttp2_session_mem_recv(connection->session, evbuffer_pullup(input, -1), len) < 0) {
        dps_connection_close(connection);
        return;
    }
    evbuffer_drain(input, len);
    pump(-1, 0, connection);
}

static void on_written(struct bufferevent *socket, void *connection)
{
    pump(-1, 0, connection);
}

static bool is_watching(const struct dps_connection *connection)
{
    const struct dps_call *call;
    TAILQ_FOREACH (call, &connection->calls, link) {
        if (call->is_asked && !evbuffer_get_length(call->reply))
            return true;
    }
    return false;
}

static void on_trouble(struct bufferevent *socket, short what, void *connection)
{
    /* A watcher has no reason to say anything. */
    if (what == (BEV_EVENT_TIMEOUT | BEV_EVENT_READING) && is_watching(connection))
        bufferevent_enable(socket, EV_READ);
    else
        dps_connection_close(connection);
}

static bool start_session(struct dps_connection *connection)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks))
        return false;
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    int rc = nghttp2_session_server_new(&connection->session, callbacks, connection);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry limit = { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_CALLS };
    return !rc && !nghttp2_submit_settings(connection->session, 0, &limit, 1);
}

void dps_connection_open(struct dps_server *server, int fd)
{
    struct dps_connection *connection = calloc(1, sizeof *connection);
    if (!connection ||
        !(connection->socket = bufferevent_socket_new(server->base, fd, BEV_OPT_CLOSE_ON_FREE))) {
        free(connection);
        close(fd);
        return;
    }
    connection->server = server;
    TAILQ_INIT(&connection->calls);
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->n_connections++;

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    bufferevent_setcb(connection->socket, on_readable, on_written, on_trouble, connection);
    bufferevent_set_timeouts(connection->socket, &(struct timeval){ IDLE_SECONDS },
                             &(struct timeval){ STALL_SECONDS });
    connection->pump = event_new(server->base, -1, 0, pump, connection);
    if (connection->pump && start_session(connection) &&
        !bufferevent_enable(connection->socket, EV_READ))
        pump(-1, 0, connection);
    else
        dps_connection_close(connection);
}
