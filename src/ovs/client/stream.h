/* A connection to unix:PATH, tcp:HOST[:PORT] or ssl:HOST[:PORT].  Every wait is bounded. */
#pragma once

#include "base/slice.h"
#include "net/socket.h"

#define DPS_STREAM_PATIENCE_S 5

/* PEM files for ssl: remotes; any may be NULL. */
struct dps_ovsdb_keys {
    const char *private_key, *certificate, *ca_cert;
};

/* The limits of one exchange with the server. */
struct dps_allowance {
    int seconds;
    int64_t since_ns;
    size_t bytes, n_received;
};

struct dps_stream {
    struct dps_socket socket;
    struct dps_tls tls;
    pid_t pid; /* Of a unix socket's server; 0 if it is in another pid namespace. */
    struct dps_allowance allowance;
    struct dps_buf input;
    size_t n_taken; /* The bytes of 'input' that the protocol has consumed. */
};

/* A unix socket's server is checked as base/peer.h says.  Call dps_stream_close() even after a
 * failure. */
int dps_stream_open(struct dps_stream *stream, const char *remote,
                    const struct dps_ovsdb_keys *keys, struct dps_error *err);
void dps_stream_close(struct dps_stream *stream);

/* Starts an exchange, beyond whose limits calls fail with -ETIME or -EFBIG.  Nothing can be
 * received before the first exchange. */
void dps_stream_allow(struct dps_stream *stream, int seconds, size_t bytes);

int dps_stream_send(struct dps_stream *stream, struct dps_slice bytes, struct dps_error *err);

/* Drops the bytes that were taken, and waits for at least one more. */
int dps_stream_receive(struct dps_stream *stream, struct dps_error *err);

static inline struct dps_slice dps_stream_unread(const struct dps_stream *stream)
{
    return dps_slice_skip(dps_buf_slice(&stream->input), stream->n_taken);
}

/* Fills 'path', of PATH_MAX bytes, with the absolute directory of the switch's sockets, and returns
 * it. */
const char *dps_vswitch_directory(char *path);
