/* A gRPC client that makes one call at a time, and blocks. */
#pragma once

#include "base/address.h"
#include "base/slice.h"
#include "net/grpc/grpc.h"
#include "net/socket.h"
#include "serve/grpc/rpc.h"

struct dps_client {
    const char *address;
    char name[NI_MAXHOST]; /* That its certificate must have. */
    struct dps_tls tls;
    int stop_fd;         /* Once it is readable, every wait ends with -ECANCELED. */
    int64_t interval_ns; /* The server's, as far as we know. */
    struct dps_socket socket;

    nghttp2_session *session;
    bool has_spoken;  /* It has sent a frame of HTTP/2. */
    bool needs_tls;   /* It says so. */
    int64_t heard_ns; /* When the read began, or last got some of its message. */
    int32_t stream;
    bool is_open;
    int status; /* Of the call; -1 until it is told. */
    char message[256];
    struct dps_buf received;
    size_t n_taken;
};

/* Call dps_client_close() even after a failure. */
int dps_client_open(struct dps_client *client, const struct dps_remote_opts *opts,
                    struct dps_error *err);
void dps_client_close(struct dps_client *client);

/* A server that has sent nothing of its reply for so long is taken for lost. */
int64_t dps_client_patience_ns(const struct dps_client *client);

/* The first ends with the second, which starts TLS and HTTP/2 on 'socket'. */
int dps_client_connect(struct dps_client *client, struct dps_error *err);
int dps_client_greet(struct dps_client *client, struct dps_error *err);
void dps_client_disconnect(struct dps_client *client);

/* With an empty request. */
int dps_client_call(struct dps_client *client, const char *path, struct dps_error *err);

/* Returns 1 and a message, which lasts until the next call; or 0 at the end of a call that went
 * well.  -ENOSYS means that the server has no such method. */
int dps_client_read(struct dps_client *client, size_t max_bytes, struct dps_slice *message,
                    struct dps_error *err);

/* Returns 0 when the time has come. */
int dps_client_sleep(const struct dps_client *client, int64_t until_ns);
