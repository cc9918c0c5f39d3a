/* A gRPC client that makes one call at a time, and blocks. */
#pragma once

#include "base/address.h"
#include "base/slice.h"
#include "net/grpc/grpc.h"
#include "net/socket.h"

struct dps_client {
    const char *address;
    char name[NI_MAXHOST]; /* What the server's certificate must name. */
    struct dps_tls tls;
    int stop_fd;                 /* Once it is readable, every wait ends with -ECANCELED. */
    int64_t interval_ns;         /* How often the server sends a message, as far as we know. */
    const char *interval_header; /* A response header that tells 'interval_ns'; may be NULL. */
    struct dps_socket socket;

    nghttp2_session *session;
    bool has_spoken;  /* The server has sent a frame of HTTP/2. */
    bool needs_tls;   /* The server has refused us for coming without TLS. */
    int64_t heard_ns; /* When the read began, or last got some of its message. */
    int32_t stream;
    bool is_open;
    int status; /* Of the call; -1 until it is told. */
    char message[256];
    struct dps_buf received;
    size_t n_taken;
};

/* Without 'tls->ca' there is no TLS.  'tls_name' is NULL for the host in 'address'.  Call
 * dps_client_close() even after a failure. */
int dps_client_open(struct dps_client *client, const char *address, const struct dps_tls_files *tls,
                    const char *tls_name, struct dps_error *err);
void dps_client_close(struct dps_client *client);

/* A server that has sent nothing of its reply for so long is taken for lost. */
int64_t dps_client_patience_ns(const struct dps_client *client);

/* Connecting ends with dps_client_greet(), which starts TLS and HTTP/2 on 'socket'. */
int dps_client_connect(struct dps_client *client, const char *default_port, struct dps_error *err);
int dps_client_greet(struct dps_client *client, struct dps_error *err);
void dps_client_disconnect(struct dps_client *client);

/* Starts a call whose request is an empty message. */
int dps_client_call(struct dps_client *client, const char *path, struct dps_error *err);

/* Returns 1 and a message, which lasts until the next call; or 0 at the end of a call that went
 * well.  -ENOSYS means that the server has no such method. */
int dps_client_read(struct dps_client *client, size_t max_bytes, struct dps_slice *message,
                    struct dps_error *err);

/* Returns 0 at 'until_ns', or -ECANCELED. */
int dps_client_sleep(const struct dps_client *client, int64_t until_ns);
