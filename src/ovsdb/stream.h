/* A connection to unix:PATH, tcp:HOST[:PORT] or ssl:HOST[:PORT].  Every wait is bounded. */
#pragma once

#include <sys/types.h>

#include "base/module.h"
#include "ovsdb/db.h"

#define DPS_STREAM_PATIENCE_S 5

/* The module "tls".  'read' and 'write' return bytes, or a negative errno. */
struct dps_tls_module {
    struct dps_module head;
    int (*start)(int fd, const struct dps_ovsdb_keys *keys, void **sessionp, struct dps_error *err);
    ssize_t (*read)(void *session, void *bytes, size_t len);
    ssize_t (*write)(void *session, const void *bytes, size_t len);
    void (*end)(void *session);
};

struct dps_stream {
    int fd;
    const struct dps_tls_module *tls;
    void *session; /* NULL without TLS. */
};

/* Call dps_stream_close() even after a failure. */
int dps_stream_open(struct dps_stream *stream, const char *remote,
                    const struct dps_ovsdb_keys *keys, struct dps_error *err);
void dps_stream_close(struct dps_stream *stream);

int dps_stream_send(struct dps_stream *stream, struct dps_slice bytes, struct dps_error *err);

/* Appends at least one byte. */
int dps_stream_receive(struct dps_stream *stream, struct dps_buf *buf, struct dps_error *err);
