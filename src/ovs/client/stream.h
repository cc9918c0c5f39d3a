/* A connection to unix:PATH, tcp:HOST[:PORT] or ssl:HOST[:PORT].  Every wait is bounded. */
#pragma once

#include "net/socket.h"
#include "ovs/db/db.h"

#define DPS_STREAM_PATIENCE_S 5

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
};

/* A unix socket's server is checked as base/peer.h says.  Call dps_stream_close() even after a
 * failure. */
int dps_stream_open(struct dps_stream *stream, const char *remote,
                    const struct dps_ovsdb_keys *keys, struct dps_error *err);
void dps_stream_close(struct dps_stream *stream);

/* Starts an exchange, beyond whose limits calls fail with -ETIME or -EFBIG.  Nothing can be
 * received before the first. */
void dps_stream_allow(struct dps_stream *stream, int seconds, size_t bytes);

int dps_stream_send(struct dps_stream *stream, struct dps_slice bytes, struct dps_error *err);

/* Appends at least one byte. */
int dps_stream_receive(struct dps_stream *stream, struct dps_buf *buf, struct dps_error *err);
