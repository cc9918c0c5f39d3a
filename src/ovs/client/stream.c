#include "ovs/client/stream.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/peer.h"
#include "render/units.h"

#define DEFAULT_PORT "6640"
#define READ_BYTES 65536

const char *dps_vswitch_directory(char *path)
{
    const char *named = dps_getenv_or("OVS_RUNDIR", "/var/run/openvswitch");
    /* Not realpath(), which would follow anybody's links. */
    size_t len = *named != '/' && getcwd(path, PATH_MAX) ? strlen(path) : 0;
    snprintf(path + len, PATH_MAX - len, "%s%s", len ? "/" : "", named);
    return path;
}

static int or_timeout(int rc, struct dps_error *err)
{
    if (rc == -EAGAIN || rc == -EINPROGRESS)
        return dps_reject(err, -ETIMEDOUT, "no answer within %d s", DPS_STREAM_PATIENCE_S);
    return rc;
}

static int open_socket(struct dps_stream *stream, int family, struct dps_error *err)
{
    const struct timeval patience = { DPS_STREAM_PATIENCE_S };
    dps_close(&stream->socket.fd);
    stream->socket.fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream->socket.fd < 0 ||
        setsockopt(stream->socket.fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) ||
        setsockopt(stream->socket.fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience))
        return dps_fail(err, -errno, "cannot connect");
    return 0;
}

static int connect_unix(struct dps_stream *stream, const char *name, struct dps_error *err)
{
    char path[PATH_MAX + 1]; /* What is cut short here is still too long. */
    bool relative = *name != '/';
    const char *directory = relative ? dps_getenv_or("OVN_RUNDIR", "/var/run/ovn") : "";
    snprintf(path, sizeof path, "%s%s%s", directory, relative ? "/" : "", name);
    struct ucred peer = { 0 };
    int rc =
        open_socket(stream, AF_UNIX, err) ?: dps_peer_connect(stream->socket.fd, path, &peer, err);
    stream->pid = peer.pid;
    if (rc == -ENOENT && relative)
        dps_error_remedy(err, "looked for %s", path);
    return or_timeout(rc, err);
}

static int connect_tcp(struct dps_stream *stream, const char *address, struct dps_error *err)
{
    struct addrinfo *list;
    int rc = dps_address_resolve(address, NULL, DEFAULT_PORT, &list, err);
    if (rc)
        return rc;
    rc = -EHOSTUNREACH;
    for (const struct addrinfo *info = list; rc && info; info = info->ai_next) {
        rc = open_socket(stream, info->ai_family, err);
        if (!rc && connect(stream->socket.fd, info->ai_addr, info->ai_addrlen))
            rc = or_timeout(dps_fail(err, -errno, "cannot connect"), err);
    }
    freeaddrinfo(list);
    return rc;
}

static int connect_tls(struct dps_stream *stream, const char *address,
                       const struct dps_ovsdb_keys *keys, struct dps_error *err)
{
    if (!keys->private_key || !keys->certificate || !keys->ca_cert)
        return dps_reject(err, -EINVAL, "needs --private-key, --certificate and --ca-cert");
    const struct dps_tls_files files = { keys->certificate, keys->private_key, keys->ca_cert };
    int rc = dps_tls_open(&stream->tls, &files, false, err) ?: connect_tcp(stream, address, err);
    char host[NI_MAXHOST];
    dps_address_host(address, "", host);
    /* As in Open vSwitch, a server is known by its authority, not by its name. */
    const struct dps_tls_server server = { host, .must_match = false };
    rc = rc ?: dps_socket_secure(&stream->socket, &stream->tls, NULL, &server, err);
    bool wants_write;
    return rc ?: or_timeout(dps_socket_handshake(&stream->socket, &wants_write, err), err);
}

int dps_stream_open(struct dps_stream *stream, const char *remote,
                    const struct dps_ovsdb_keys *keys, struct dps_error *err)
{
    *stream = (struct dps_stream){ .socket.fd = -1 };
    struct dps_slice rest = dps_slice_of(remote);
    if (dps_slice_eat(&rest, "unix:"))
        return connect_unix(stream, rest.at, err);
    if (dps_slice_eat(&rest, "tcp:"))
        return connect_tcp(stream, rest.at, err);
    if (dps_slice_eat(&rest, "ssl:"))
        return connect_tls(stream, rest.at, keys, err);
    return dps_reject(err, -EINVAL, "a remote starts with unix:, tcp: or ssl:");
}

void dps_stream_close(struct dps_stream *stream)
{
    dps_socket_close(&stream->socket);
    dps_tls_close(&stream->tls);
    dps_buf_free(&stream->input);
}

/* In TLS 1.3 a server turns a client down only after the handshake, and may not say why. */
static int fail(const struct dps_stream *stream, int rc, struct dps_error *err)
{
    if (stream->socket.session && rc == -ECONNRESET)
        dps_error_remedy(err, "does it accept this certificate?");
    return or_timeout(rc, err);
}

void dps_stream_allow(struct dps_stream *stream, int seconds, size_t bytes)
{
    stream->allowance = (struct dps_allowance){ seconds, dps_now_ns(), bytes };
}

/* The timeout of a single read does not catch a server that trickles, or never ends its reply. */
static int check_allowance(const struct dps_allowance *allowance, struct dps_error *err)
{
    if (allowance->n_received > allowance->bytes)
        return dps_reject(err, -EFBIG, "the reply is larger than %s",
                          dps_human_bytes((double)allowance->bytes).text);
    if (allowance->seconds && dps_now_ns() - allowance->since_ns > allowance->seconds * DPS_SECOND)
        return dps_reject(err, -ETIME, "no whole reply within %d s", allowance->seconds);
    return 0;
}

int dps_stream_send(struct dps_stream *stream, struct dps_slice bytes, struct dps_error *err)
{
    while (bytes.len) {
        int rc = check_allowance(&stream->allowance, err);
        if (rc)
            return rc;
        ssize_t n = dps_socket_write(&stream->socket, bytes.at, bytes.len, err);
        if (n < 0)
            return fail(stream, (int)n, err);
        bytes = dps_slice_skip(bytes, (size_t)n);
    }
    return 0;
}

int dps_stream_receive(struct dps_stream *stream, struct dps_error *err)
{
    struct dps_buf *buf = &stream->input;
    dps_buf_drop(buf, stream->n_taken);
    stream->n_taken = 0;
    if (!dps_buf_reserve(buf, READ_BYTES))
        return dps_no_memory(err);
    ssize_t n = dps_socket_read(&stream->socket, buf->data + buf->len, READ_BYTES, err)
                    ?: dps_reject(err, -ECONNRESET, "it has closed the connection");
    if (n < 0)
        return fail(stream, (int)n, err);
    buf->len += (size_t)n;
    stream->allowance.n_received += (size_t)n;
    return check_allowance(&stream->allowance, err);
}
