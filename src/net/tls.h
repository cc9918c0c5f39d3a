/* What the module "tls" offers.  Most callers want net/socket.h, which stands on it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/module.h"

/* As 'ca': the authorities that this host trusts. */
#define DPS_TLS_SYSTEM_CA "system"

/* PEM files.  A client needs 'ca' and a server 'cert'; a server with 'ca' demands a certificate. */
struct dps_tls_files {
    const char *cert;
    const char *key; /* NULL if it is in 'cert'. */
    const char *ca;
};

/* The server that a client means to reach.  A host name is sent to it (SNI), as proxies route by
 * that; an IP address is not. */
struct dps_tls_server {
    const char *name;
    bool must_match; /* Its certificate must be for that name or address. */
};

/* A context is what one end knows for all its connections, and a session is one connection. */
struct dps_tls_context;
struct dps_tls_session;

/* Failures are -EKEYREJECTED if we do not trust the peer, -EACCES if it does not trust us, and
 * -EPROTONOSUPPORT if it speaks no TLS.  Messages call the peer "it". */
struct dps_tls_module {
    struct dps_module head;

    int (*context_new)(const struct dps_tls_files *files, bool is_server,
                       struct dps_tls_context **contextp, struct dps_error *err);
    void (*context_free)(struct dps_tls_context *context);

    /* Sends nothing yet, and borrows 'fd' and 'alpn'.  'alpn' may be NULL, and 'server' is NULL
     * for a server.  Returns NULL without memory. */
    struct dps_tls_session *(*start)(struct dps_tls_context *context, int fd, const char *alpn,
                                     const struct dps_tls_server *server);

    /* -EAGAIN asks for another call, once 'fd' is ready for reading, or else for writing. */
    int (*handshake)(struct dps_tls_session *session, bool *wants_write, struct dps_error *err);

    /* As dps_socket_read() and dps_socket_write(). */
    ssize_t (*read)(struct dps_tls_session *session, void *bytes, size_t len,
                    struct dps_error *err);
    ssize_t (*write)(struct dps_tls_session *session, const void *bytes, size_t len,
                     struct dps_error *err);

    /* Frees the session.  Sends close_notify first, if that needs no waiting. */
    void (*end)(struct dps_tls_session *session);
};
