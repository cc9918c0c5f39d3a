#include "net/grpc/client.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"

#define CONNECT_NS (5 * DPS_SECOND)
#define PATIENCE_NS (10 * DPS_SECOND)
#define MAX_INTERVAL_NS (24 * 3600 * DPS_SECOND)
#define WINDOW_BYTES (8 << 20)

int dps_client_open(struct dps_client *client, const char *address, const struct dps_tls_files *tls,
                    const char *tls_name, struct dps_error *err)
{
    *client = (struct dps_client){ .address = address,
                                   .stop_fd = eventfd(0, EFD_CLOEXEC),
                                   .socket.fd = -1 };
    if (client->stop_fd < 0)
        return dps_fail(err, -errno, "cannot create an eventfd");
    dps_address_host(tls_name ?: address, tls_name ?: DPS_LOOPBACK, client->name);
    /* OpenSSL would take a name that starts with a dot for any name in that domain. */
    if (tls->ca && (!*client->name || *client->name == '.'))
        return dps_reject(err, -EINVAL, "'%s' is no name of a host", tls_name ?: address);
    return tls->ca ? dps_tls_open(&client->tls, tls, false, err) : 0;
}

void dps_client_close(struct dps_client *client)
{
    dps_client_disconnect(client);
    dps_tls_close(&client->tls);
    dps_close(&client->stop_fd);
}

int64_t dps_client_patience_ns(const struct dps_client *client)
{
    return PATIENCE_NS + 3 * DPS_CLAMP(client->interval_ns, 0, MAX_INTERVAL_NS);
}

static int wait_for(const struct dps_client *client, short events, int64_t until_ns)
{
    struct pollfd fds[] = { { client->stop_fd, POLLIN },
                            { events ? client->socket.fd : -1, events } };
    int n;
    do {
        struct timespec timeout = dps_timespec(DPS_MAX(until_ns - dps_now_ns(), 0));
        n = ppoll(fds, DPS_COUNT(fds), &timeout, NULL);
    } while (n < 0 && errno == EINTR);
    return fds[0].revents ? -ECANCELED : n > 0 ? 0 : -ETIMEDOUT;
}

int dps_client_sleep(const struct dps_client *client, int64_t until_ns)
{
    return wait_for(client, 0, until_ns) == -ECANCELED ? -ECANCELED : 0;
}

static int try_address(struct dps_client *client, const struct addrinfo *address)
{
    dps_close(&client->socket.fd);
    client->socket.fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (client->socket.fd < 0 ||
        (connect(client->socket.fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS))
        return -errno;
    int error = 0, rc = wait_for(client, POLLOUT, dps_now_ns() + CONNECT_NS);
    getsockopt(client->socket.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error });
    setsockopt(client->socket.fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return rc ?: -error;
}

static ssize_t send_bytes(nghttp2_session *session, const uint8_t *bytes, size_t len, int flags,
                          void *arg)
{
    struct dps_error err;
    ssize_t n = dps_socket_write(&((struct dps_client *)arg)->socket, bytes, len, &err);
    /* After any other failure, the next read tells more of the cause. */
    return n >= 0 ? n : n == -EAGAIN ? NGHTTP2_ERR_WOULDBLOCK : (ssize_t)len;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
    struct dps_client *client = arg;
    client->has_spoken = true;
    client->needs_tls |= frame->hd.type == NGHTTP2_GOAWAY && !client->tls.context &&
                         frame->goaway.error_code == NGHTTP2_INADEQUATE_SECURITY;
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *arg)
{
    struct dps_client *client = arg;
    if (frame->hd.stream_id != client->stream)
        return 0;
    if (!strcmp((const char *)name, "grpc-status"))
        client->status = (int)strtol((const char *)value, NULL, 10);
    if (client->interval_header && !strcmp((const char *)name, client->interval_header))
        client->interval_ns = strtoll((const char *)value, NULL, 10);
    if (!strcmp((const char *)name, "grpc-message"))
        snprintf(client->message, sizeof client->message, "%s", (const char *)value);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t len, void *arg)
{
    struct dps_client *client = arg;
    if (stream != client->stream || !len)
        return 0;
    client->heard_ns = dps_now_ns();
    dps_buf_add(&client->received, bytes, len);
    return client->received.failed ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t error, void *arg)
{
    struct dps_client *client = arg;
    client->is_open &= stream != client->stream;
    return 0;
}

static bool start_session(struct dps_client *client)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks))
        return false;
    nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    int rc = nghttp2_session_client_new(&client->session, callbacks, client);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry settings[] = {
        { NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES }, { NGHTTP2_SETTINGS_ENABLE_PUSH, 0 }
    };
    return !rc && !nghttp2_submit_settings(client->session, 0, settings, DPS_COUNT(settings)) &&
           !nghttp2_session_set_local_window_size(client->session, 0, 0, WINDOW_BYTES);
}

/* Puts the address before a message that calls the server "it", and guesses at what a server that
 * has not yet spoken would want. */
static int blame(const struct dps_client *client, int rc, struct dps_error *err)
{
    dps_error_prefix(err, client->address);
    if (rc == -EPROTONOSUPPORT)
        dps_error_remedy(err, "start it with --tls-cert, or leave our --tls options out");
    else if (rc == -ECONNRESET && !client->has_spoken)
        dps_error_remedy(err, client->tls.context ? "does it speak TLS, and accept our --tls-cert?"
                                                  : "if it uses TLS, give --tls-ca");
    return rc;
}

static int shake_hands(struct dps_client *client, struct dps_error *err)
{
    int64_t until_ns = dps_now_ns() + PATIENCE_NS;
    bool wants_write;
    const struct dps_tls_server server = { client->name, .must_match = true };
    int rc = dps_socket_secure(&client->socket, &client->tls, "h2", &server, err);
    while (!rc && (rc = dps_socket_handshake(&client->socket, &wants_write, err)) == -EAGAIN) {
        if ((rc = wait_for(client, wants_write ? POLLOUT : POLLIN, until_ns)))
            dps_reject(err, rc, "it does not answer in TLS");
    }
    return rc ? blame(client, rc, err) : 0;
}

int dps_client_greet(struct dps_client *client, struct dps_error *err)
{
    int rc = client->tls.context ? shake_hands(client, err) : 0;
    return rc ?: start_session(client) ? 0 : dps_no_memory(err);
}

int dps_client_connect(struct dps_client *client, const char *default_port, struct dps_error *err)
{
    struct addrinfo *list;
    int rc = dps_address_resolve(client->address, DPS_LOOPBACK, default_port, &list, err);
    if (rc)
        return rc;
    for (const struct addrinfo *address = list; address; address = address->ai_next) {
        if (!(rc = try_address(client, address)) || rc == -ECANCELED)
            break;
    }
    freeaddrinfo(list);
    return rc ? dps_fail(err, rc, "cannot connect to %s", client->address)
              : dps_client_greet(client, err);
}

void dps_client_disconnect(struct dps_client *client)
{
    nghttp2_session_del(client->session);
    client->session = NULL;
    client->has_spoken = client->needs_tls = false;
    dps_socket_close(&client->socket);
    dps_buf_free(&client->received);
}

static ssize_t read_request(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t len,
                            uint32_t *flags, nghttp2_data_source *source, void *arg)
{
    if (len < DPS_GRPC_PREFIX_BYTES)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    memset(bytes, 0, DPS_GRPC_PREFIX_BYTES);
    *flags = NGHTTP2_DATA_FLAG_EOF;
    return DPS_GRPC_PREFIX_BYTES;
}

int dps_client_call(struct dps_client *client, const char *path, struct dps_error *err)
{
    const nghttp2_nv headers[] = {
        dps_grpc_header(":method", "POST"),
        dps_grpc_header(":scheme", client->tls.context ? "https" : "http"),
        dps_grpc_header(":path", path),
        dps_grpc_header(":authority", client->address),
        dps_grpc_header("content-type", "application/grpc"),
        dps_grpc_header("te", "trailers"),
    };
    dps_buf_clear(&client->received);
    client->n_taken = 0;
    client->status = -1;
    client->message[0] = '\0';
    client->stream =
        nghttp2_submit_request(client->session, NULL, headers, DPS_COUNT(headers),
                               &(nghttp2_data_provider){ .read_callback = read_request }, NULL);
    client->is_open = client->stream > 0;
    return client->is_open
               ? 0
               : dps_reject(err, -ECONNRESET, "%s takes no more calls", client->address);
}

static int speaks_otherwise(const struct dps_client *client, struct dps_error *err)
{
    if (client->has_spoken)
        return dps_reject(err, -EPROTO, "%s has broken the connection off", client->address);
    return dps_reject(err, -EPROTO, "%s does not speak gRPC%s", client->address,
                      client->tls.context ? "" : " without TLS (if it uses TLS, give --tls-ca)");
}

static int receive(struct dps_client *client, struct dps_error *err)
{
    if (nghttp2_session_send(client->session) || !nghttp2_session_want_read(client->session))
        return speaks_otherwise(client, err);
    short events = nghttp2_session_want_write(client->session) ? POLLIN | POLLOUT : POLLIN;
    int64_t until_ns = client->heard_ns + dps_client_patience_ns(client);
    bool is_overdue = dps_now_ns() > until_ns;
    int rc = wait_for(client, events, until_ns);
    if (rc)
        return dps_reject(err, rc, "%s does not answer", client->address);

    uint8_t bytes[4 * DPS_SOCKET_READ_BYTES];
    ssize_t n = dps_socket_read(&client->socket, bytes, sizeof bytes, err)
                    ?: dps_reject(err, -ECONNRESET, "it has closed the connection");
    if (n < 0 && n != -EAGAIN)
        return blame(client, (int)n, err);
    if (n > 0 && nghttp2_session_mem_recv(client->session, bytes, (size_t)n) < 0)
        return speaks_otherwise(client, err);
    if (client->needs_tls)
        return dps_reject(err, -EPROTO, "%s requires TLS (give --tls-ca)", client->address);
    /* A flood of pings is no answer either. */
    if (is_overdue && dps_now_ns() > client->heard_ns + dps_client_patience_ns(client))
        return dps_reject(err, -ETIMEDOUT, "%s does not answer", client->address);
    return 0;
}

static int outcome(const struct dps_client *client, struct dps_error *err)
{
    if (client->status < 0 || (!client->status && client->received.len))
        return dps_reject(err, -ECONNRESET, "%s has broken the call off", client->address);
    if (client->status == DPS_GRPC_UNIMPLEMENTED)
        return dps_reject(err, -ENOSYS, "%s has no such method", client->address);
    return client->status ? dps_reject(err, -EREMOTEIO, "%s: %s (gRPC status %d)", client->address,
                                       client->message, client->status)
                          : 0;
}

int dps_client_read(struct dps_client *client, size_t max_bytes, struct dps_slice *message,
                    struct dps_error *err)
{
    struct dps_buf *received = &client->received;
    dps_buf_drop(received, client->n_taken);
    client->n_taken = 0;
    client->heard_ns = dps_now_ns();
    for (int rc = 0;; rc = receive(client, err)) {
        if (rc)
            return rc;
        size_t len = 0;
        if (received->len >= DPS_GRPC_PREFIX_BYTES) {
            len = dps_grpc_message_len(received->data);
            if (received->data[0] || len > max_bytes)
                return dps_reject(err, -EPROTO,
                                  "%s sends a compressed message, or one over %zu MiB",
                                  client->address, max_bytes >> 20);
        }
        if (received->len >= DPS_GRPC_PREFIX_BYTES + len) {
            *message = (struct dps_slice){ received->data + DPS_GRPC_PREFIX_BYTES, len };
            client->n_taken = DPS_GRPC_PREFIX_BYTES + len;
            return 1;
        }
        if (!client->is_open)
            return outcome(client, err);
    }
}
