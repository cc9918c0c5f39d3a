#include "ovsdb/stream.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"

#define DEFAULT_PORT "6640"
#define READ_BYTES 65536

static const char *run_directory(void)
{
    const char *directory = getenv("OVN_RUNDIR");
    return directory && *directory ? directory : "/var/run/ovn";
}

static int fail(struct dps_error *err, int code, const char *what)
{
    if (code == -EAGAIN || code == -EINPROGRESS)
        return dps_reject(err, -ETIMEDOUT, "no answer within %d s", DPS_STREAM_PATIENCE_S);
    return dps_fail(err, code, "%s", what);
}

static int connect_to(struct dps_stream *stream, const struct sockaddr *address, socklen_t len,
                      struct dps_error *err)
{
    const struct timeval patience = { DPS_STREAM_PATIENCE_S };
    dps_close(&stream->fd);
    stream->fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream->fd < 0 ||
        setsockopt(stream->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) ||
        setsockopt(stream->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) ||
        connect(stream->fd, address, len))
        return fail(err, -errno, "cannot connect");
    return 0;
}

static int connect_unix(struct dps_stream *stream, const char *path, struct dps_error *err)
{
    struct sockaddr_un address = { AF_UNIX };
    bool relative = *path != '/';
    int len = snprintf(address.sun_path, sizeof address.sun_path, "%s%s%s",
                       relative ? run_directory() : "", relative ? "/" : "", path);
    if ((size_t)len >= sizeof address.sun_path)
        return dps_fail(err, -ENAMETOOLONG, "cannot connect");
    int rc = connect_to(stream, (struct sockaddr *)&address, sizeof address, err);
    if (rc == -ENOENT && relative)
        dps_error_remedy(err, "looked for %s", address.sun_path);
    return rc;
}

static int connect_tcp(struct dps_stream *stream, struct dps_slice rest, struct dps_error *err)
{
    bool bracketed = dps_slice_eat(&rest, "[");
    struct dps_slice name = dps_slice_cut(&rest, bracketed ? ']' : ':');
    if (bracketed)
        dps_slice_eat(&rest, ":");
    if (!name.len || name.len >= NI_MAXHOST || !dps_slice_only(rest, "0123456789") ||
        strtoul(rest.at, NULL, 10) > UINT16_MAX)
        return dps_reject(err, -EINVAL, "expected HOST:PORT, with an IPv6 address in brackets");

    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", DPS_SLICE_ARGS(name));
    struct addrinfo *list, hints = { .ai_socktype = SOCK_STREAM };
    int problem = getaddrinfo(host, rest.len ? rest.at : DEFAULT_PORT, &hints, &list);
    if (problem)
        return dps_reject(err, -ENOENT, "%s", gai_strerror(problem));
    int rc = -ENOENT;
    for (const struct addrinfo *info = list; rc && info; info = info->ai_next)
        rc = connect_to(stream, info->ai_addr, info->ai_addrlen, err);
    freeaddrinfo(list);
    return rc;
}

static int connect_tls(struct dps_stream *stream, struct dps_slice address,
                       const struct dps_ovsdb_keys *keys, struct dps_error *err)
{
    if (!keys->private_key || !keys->certificate || !keys->ca_cert)
        return dps_reject(err, -EINVAL, "needs --private-key, --certificate and --ca-cert");
    const struct dps_module *module;
    int rc = dps_module_load("tls", &module, err) ?: connect_tcp(stream, address, err);
    if (rc)
        return rc;
    stream->tls = (const struct dps_tls_module *)module;
    return stream->tls->start(stream->fd, keys, &stream->session, err);
}

int dps_stream_open(struct dps_stream *stream, const char *remote,
                    const struct dps_ovsdb_keys *keys, struct dps_error *err)
{
    *stream = (struct dps_stream){ .fd = -1 };
    struct dps_slice rest = dps_slice_of(remote);
    if (dps_slice_eat(&rest, "unix:"))
        return connect_unix(stream, rest.at, err);
    if (dps_slice_eat(&rest, "tcp:"))
        return connect_tcp(stream, rest, err);
    if (dps_slice_eat(&rest, "ssl:"))
        return connect_tls(stream, rest, keys, err);
    return dps_reject(err, -EINVAL, "a remote starts with unix:, tcp: or ssl:");
}

void dps_stream_close(struct dps_stream *stream)
{
    if (stream->session)
        stream->tls->end(stream->session);
    stream->session = NULL;
    dps_close(&stream->fd);
}

static ssize_t or_errno(ssize_t result)
{
    return result < 0 ? -errno : result;
}

int dps_stream_send(struct dps_stream *stream, struct dps_slice bytes, struct dps_error *err)
{
    while (bytes.len) {
        ssize_t n = stream->session ? stream->tls->write(stream->session, bytes.at, bytes.len)
                                    : or_errno(send(stream->fd, bytes.at, bytes.len, MSG_NOSIGNAL));
        if (n < 0 && n != -EINTR)
            return fail(err, (int)n, "cannot send");
        bytes = dps_slice_skip(bytes, n < 0 ? 0 : (size_t)n);
    }
    return 0;
}

int dps_stream_receive(struct dps_stream *stream, struct dps_buf *buf, struct dps_error *err)
{
    if (!dps_buf_reserve(buf, READ_BYTES))
        return dps_no_memory(err);
    ssize_t n;
    do {
        char *room = buf->data + buf->len;
        n = stream->session ? stream->tls->read(stream->session, room, READ_BYTES)
                            : or_errno(recv(stream->fd, room, READ_BYTES, 0));
    } while (n == -EINTR);
    if (n <= 0) {
        int rc = n ? fail(err, (int)n, "cannot receive")
                   : dps_reject(err, -ECONNRESET, "the server has closed the connection");
        if (stream->session && rc != -ETIMEDOUT)
            dps_error_remedy(err, "does it accept this certificate?");
        return rc;
    }
    buf->len += (size_t)n;
    return 0;
}
