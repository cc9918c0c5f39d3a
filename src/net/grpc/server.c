#include "net/grpc/server.h"

#include <stdio.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"

#define MAX_CALLS 64
#define MAX_REQUEST_BYTES 4096

/* What HTTP/2 counts for a header besides its name and value. */
#define HEADER_OVERHEAD_BYTES 32

/* Bounds the acknowledgements and refusals for a client that provokes them and reads none. */
#define MAX_QUEUED_FRAMES 512

static void on_wake(int fd, short what, void *arg)
{
    struct dps_grpc_service *service = arg;
    eventfd_read(fd, &(eventfd_t){ 0 });
    service->class->woken(service);
}

void dps_grpc_service_wake(struct dps_grpc_service *service)
{
    eventfd_write(service->wake_fd, 1);
}

void *dps_server_add(struct dps_server *server, const struct dps_grpc_service_class *class,
                     size_t size)
{
    struct dps_grpc_service *service =
        server->n_services < DPS_MAX_SERVICES ? calloc(1, size) : NULL;
    if (!service)
        return NULL;
    *service =
        (struct dps_grpc_service){ .class = class, .server = server, .index = server->n_services };
    server->services[server->n_services++] = service;
    service->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    service->wake =
        event_new(server->base, service->wake_fd, EV_READ | EV_PERSIST, on_wake, service);
    return service->wake_fd >= 0 && service->wake && !event_add(service->wake, NULL) ? service
                                                                                     : NULL;
}

void dps_server_close(struct dps_server *server)
{
    while (server->n_services) {
        struct dps_grpc_service *service = server->services[--server->n_services];
        if (service->class->close)
            service->class->close(service);
        if (service->wake)
            event_free(service->wake);
        dps_close(&service->wake_fd);
        free(service);
    }
}

static void find_method(struct dps_grpc_call *call, struct dps_slice path)
{
    const struct dps_server *server = call->connection->server;
    for (size_t i = 0; i < server->n_services; i++) {
        const struct dps_grpc_service_class *class = server->services[i]->class;
        for (size_t j = 0; j < DPS_COUNT(class->methods); j++) {
            if (class->methods[j].path && dps_slice_is(path, class->methods[j].path)) {
                call->service = server->services[i];
                call->method = &class->methods[j];
            }
        }
    }
}

static void free_call(struct dps_grpc_call *call)
{
    TAILQ_REMOVE(&call->connection->calls, call, entry);
    if (call->is_asked && call->method->gone)
        call->method->gone(call);
    if (call->deadline)
        event_free(call->deadline);
    dps_buf_free(&call->request);
    dps_buf_free(&call->first_message);
    call->connection->idle_ns = dps_now_ns();
    free(call);
}

static void close_connection(void *state)
{
    struct dps_connection *connection = state;
    LIST_REMOVE(connection, entry);
    nghttp2_session_del(connection->session);
    for (struct dps_grpc_call *next, *call = TAILQ_FIRST(&connection->calls); call; call = next) {
        next = TAILQ_NEXT(call, entry);
        free_call(call);
    }
    for (size_t i = 0; i < connection->server->n_services; i++) {
        const struct dps_grpc_service_class *class = connection->server->services[i]->class;
        if (class->disconnected)
            class->disconnected(connection->states[i]);
    }
    free(connection);
}

static void resume(struct dps_grpc_call *call)
{
    call->moved_ns = dps_now_ns();
    nghttp2_session_resume_data(call->connection->session, call->stream);
    dps_link_wake(call->connection->link);
}

void dps_call_send(struct dps_grpc_call *call, struct dps_slice messages)
{
    call->unsent = messages;
    resume(call);
}

void dps_call_end(struct dps_grpc_call *call, enum dps_grpc_status status, const char *message)
{
    call->has_ended = true;
    call->status = status;
    /* A trailer has only printable ASCII, in which % is an escape. */
    for (size_t i = 0; message[i] && i + 1 < sizeof call->message; i++)
        call->message[i] =
            message[i] >= ' ' && message[i] <= '~' && message[i] != '%' ? message[i] : '?';
    resume(call);
}

void dps_call_abort(struct dps_grpc_call *call, uint32_t http2_error, enum dps_grpc_status status,
                    const char *message)
{
    if (call->n_owed_bytes)
        nghttp2_submit_rst_stream(call->connection->session, 0, call->stream, http2_error);
    call->unsent.len = 0;
    dps_call_end(call, status, message);
}

/* Takes 'n' bytes off what is unsent, and keeps track of where its messages end. */
static void mark_sent(struct dps_grpc_call *call, size_t n)
{
    while (n) {
        if (!call->n_owed_bytes)
            call->n_owed_bytes = DPS_GRPC_PREFIX_BYTES + dps_grpc_message_len(call->unsent.at);
        size_t step = DPS_MIN(n, call->n_owed_bytes);
        call->unsent = dps_slice_skip(call->unsent, step);
        call->n_owed_bytes -= step;
        n -= step;
    }
    call->moved_ns = dps_now_ns();
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t len,
                          uint32_t *flags, nghttp2_data_source *source, void *arg)
{
    struct dps_grpc_call *call = source->ptr;
    size_t n = DPS_MIN(len, call->unsent.len);
    if (n) {
        memcpy(bytes, call->unsent.at, n);
        mark_sent(call, n);
    }
    if (!call->unsent.len && !call->has_ended && call->is_asked && call->method->more)
        call->unsent = call->method->more(call);
    if (call->unsent.len || !call->has_ended)
        return n ? (ssize_t)n : NGHTTP2_ERR_DEFERRED;

    char status[8];
    snprintf(status, sizeof status, "%d", call->status);
    const nghttp2_nv trailers[] = { dps_grpc_header("grpc-status", status),
                                    dps_grpc_header("grpc-message", call->message) };
    *flags = NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    if (nghttp2_submit_trailer(session, stream, trailers, call->status ? 2 : 1))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return (ssize_t)n;
}

static int send_headers(struct dps_grpc_call *call)
{
    const nghttp2_nv extra = call->service ? call->service->header : (nghttp2_nv){ 0 };
    const nghttp2_nv headers[] = { dps_grpc_header(":status", call->is_grpc ? "200" : "415"),
                                   dps_grpc_header("content-type", "application/grpc"),
                                   dps_grpc_header("grpc-accept-encoding", "identity"), extra };
    size_t n_headers = DPS_COUNT(headers) - !extra.name;
    call->is_answered = true;
    nghttp2_data_provider provider = { { .ptr = call }, read_reply };
    if (nghttp2_submit_response(call->connection->session, call->stream, headers, n_headers,
                                call->is_grpc ? &provider : NULL))
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    return 0;
}

static int answer(struct dps_grpc_call *call)
{
    int rc = send_headers(call);
    if (rc || !call->is_grpc)
        return rc;
    if (!call->method) {
        dps_call_end(call, DPS_GRPC_UNIMPLEMENTED, "there is no such method");
    } else if (call->has_bad_timeout) {
        dps_call_end(call, DPS_GRPC_INTERNAL, "grpc-timeout is malformed");
    } else if (call->n_request_bytes < DPS_GRPC_PREFIX_BYTES) {
        dps_call_end(call, DPS_GRPC_INTERNAL, "the request has no message");
    } else {
        call->is_asked = call->connection->link->is_known = true;
        call->method->asked(call);
    }
    dps_buf_free(&call->request);
    return 0;
}

/* A reply that is finished still goes out, because it may hold deltas that no later one has. */
static void on_deadline(int fd, short what, void *arg)
{
    struct dps_grpc_call *call = arg;
    if (!call->is_answered && send_headers(call))
        dps_link_drop(call->connection->link);
    else if (!call->has_ended)
        dps_call_abort(call, NGHTTP2_CANCEL, DPS_GRPC_DEADLINE_EXCEEDED, "the deadline has passed");
}

static int set_deadline(struct dps_grpc_call *call, struct dps_slice text)
{
    struct timeval timeout;
    call->has_bad_timeout |= !dps_grpc_parse_timeout(text, &timeout);
    if (call->has_bad_timeout)
        return 0;
    call->deadline =
        call->deadline ?: evtimer_new(call->connection->server->base, on_deadline, call);
    return call->deadline && !evtimer_add(call->deadline, &timeout) ? 0
                                                                    : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
    struct dps_connection *connection = arg;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct dps_grpc_call *call = calloc(1, sizeof *call);
    if (!call)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    call->moved_ns = dps_now_ns();
    call->connection = connection;
    call->stream = frame->hd.stream_id;
    TAILQ_INSERT_TAIL(&connection->calls, call, entry);
    return nghttp2_session_set_stream_user_data(session, call->stream, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *arg)
{
    struct dps_grpc_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct dps_slice key = { (const char *)name, name_len },
                     text = { (const char *)value, value_len };
    if (!call)
        return 0;
    call->n_header_bytes += name_len + value_len + HEADER_OVERHEAD_BYTES;
    if (call->n_header_bytes > DPS_MAX_HEADER_BYTES)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (dps_slice_is(key, ":path"))
        find_method(call, text);
    if (dps_slice_is(key, "content-type"))
        call->is_grpc = dps_slice_starts(text, "application/grpc");
    return dps_slice_is(key, "grpc-timeout") ? set_deadline(call, text) : 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t len, void *arg)
{
    struct dps_grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (!call || call->is_answered)
        return 0;
    if ((call->n_request_bytes += len) > MAX_REQUEST_BYTES)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    if (call->method && call->method->reads_request)
        dps_buf_add(&call->request, bytes, len);
    return call->request.failed ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
    struct dps_grpc_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct dps_connection *connection = arg;
    connection->idle_ns = connection->idle_ns ?: dps_now_ns();
    bool is_request = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    if (!call || !is_request || call->is_answered)
        return 0;
    /* A streaming client may wait for a reply before it ends its side, so a refusal cannot wait. */
    bool is_refused = !call->is_grpc || !call->method || call->has_bad_timeout;
    return is_refused || frame->hd.flags & NGHTTP2_FLAG_END_STREAM ? answer(call) : 0;
}

/* After a whole response, a client that is still sending is told to stop (RFC 9113, 8.1). */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
    bool is_last = frame->hd.type == NGHTTP2_HEADERS && frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (is_last && !nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id))
        return nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t error, void *arg)
{
    struct dps_grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call)
        free_call(call);
    return 0;
}

static bool advance(void *state)
{
    struct dps_connection *connection = state;
    struct dps_net_link *link = connection->link;
    size_t len = evbuffer_get_length(link->input);
    const uint8_t *bytes = evbuffer_pullup(link->input, -1);
    if (len && (!bytes || nghttp2_session_mem_recv(connection->session, bytes, len) < 0))
        return false;
    evbuffer_drain(link->input, len);

    ssize_t n = 0;
    while (evbuffer_get_length(link->output) < DPS_LINK_FULL_BYTES &&
           (n = nghttp2_session_mem_send(connection->session, &bytes)) > 0) {
        if (evbuffer_add(link->output, bytes, (size_t)n))
            return false;
    }
    link->is_ending = !nghttp2_session_want_read(connection->session) &&
                      !nghttp2_session_want_write(connection->session);
    return n >= 0 &&
           nghttp2_session_get_outbound_queue_size(connection->session) <= MAX_QUEUED_FRAMES;
}

/* The wait is judged by the calls, not the socket: flow control stalls a reply with the socket
 * empty, and pings keep a socket busy that makes no call. */
static struct dps_wait wait_of(const void *state)
{
    const struct dps_connection *connection = state;
    if (!connection->idle_ns)
        return (struct dps_wait){ DPS_AWAIT_REST, connection->link->opened_ns };
    if (TAILQ_EMPTY(&connection->calls))
        return (struct dps_wait){ DPS_AWAIT_REQUEST, connection->idle_ns };
    struct dps_wait wait = { DPS_AWAIT_NOTHING, connection->idle_ns };
    const struct dps_grpc_call *call;
    TAILQ_FOREACH (call, &connection->calls, entry) {
        enum dps_awaited what = !call->is_answered                    ? DPS_AWAIT_REST
                                : call->unsent.len || call->has_ended ? DPS_AWAIT_READING
                                                                      : DPS_AWAIT_NOTHING;
        if (what < wait.what || (what == wait.what && call->moved_ns < wait.since_ns))
            wait = (struct dps_wait){ what, call->moved_ns };
    }
    return wait;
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
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_option *options = NULL;
    int rc = nghttp2_option_new(&options);
    if (!rc) {
        nghttp2_option_set_no_closed_streams(options, true);
        rc = nghttp2_session_server_new2(&connection->session, callbacks, connection, options);
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry limits[] = {
        { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_CALLS },
        { NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, DPS_MAX_HEADER_BYTES },
    };
    return !rc && !nghttp2_submit_settings(connection->session, 0, limits, DPS_COUNT(limits));
}

static void *open_connection(void *arg, struct dps_net_link *link)
{
    struct dps_server *server = arg;
    struct dps_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->server = server;
    connection->link = link;
    TAILQ_INIT(&connection->calls);
    LIST_INSERT_HEAD(&server->connections, connection, entry);
    if (start_session(connection))
        return connection;
    close_connection(connection);
    return NULL;
}

/* Empty SETTINGS, then GOAWAY with INADEQUATE_SECURITY and 19 bytes that say so. */
static const char needs_tls[] = "\0\0\0\4\0\0\0\0\0"
                                "\0\0\x1b\7\0\0\0\0\0"
                                "\0\0\0\0\0\0\0\x0c"
                                "this port needs TLS";

const struct dps_protocol dps_grpc_protocol = {
    .alpn = "h2",
    .needs_tls = { needs_tls, sizeof needs_tls - 1 },
    .open = open_connection,
    .close = close_connection,
    .advance = advance,
    .wait = wait_of,
};
