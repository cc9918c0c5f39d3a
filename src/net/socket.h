/* A connected socket, with or without TLS.  It blocks if its descriptor does. */
#pragma once

#include "net/tls.h"

/* A read of this size leaves nothing behind in TLS that poll() would not tell of. */
#define DPS_SOCKET_READ_BYTES 16384

/* All zeros is no TLS. */
struct dps_tls {
    const struct dps_tls_module *module;
    struct dps_tls_context *context;
};

/* Loads the module and reads the files. */
int dps_tls_open(struct dps_tls *tls, const struct dps_tls_files *files, bool is_server,
                 struct dps_error *err);
void dps_tls_close(struct dps_tls *tls);

struct dps_socket {
    int fd;
    const struct dps_tls_module *tls;
    struct dps_tls_session *session; /* NULL without TLS. */
};

/* These two are the module's 'start' and 'handshake'. */
int dps_socket_secure(struct dps_socket *socket, const struct dps_tls *tls, const char *alpn,
                      const struct dps_tls_server *server, struct dps_error *err);
int dps_socket_handshake(struct dps_socket *socket, bool *wants_write, struct dps_error *err);

/* Return a number of bytes, which is 0 at the end; -EAGAIN, after which a write must offer the same
 * bytes again; or another negative errno, with a message that calls the peer "it".  No SIGPIPE. */
ssize_t dps_socket_read(struct dps_socket *socket, void *bytes, size_t len, struct dps_error *err);
ssize_t dps_socket_write(struct dps_socket *socket, const void *bytes, size_t len,
                         struct dps_error *err);

/* Ends the TLS session, and leaves the socket itself open. */
void dps_socket_end_tls(struct dps_socket *socket);
void dps_socket_close(struct dps_socket *socket);
