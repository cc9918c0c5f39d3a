/* A gRPC client that makes one call at a time, and blocks. */
#pragma once

#include "base/slice.h"
#include "rpc/grpc.h"

/* Set the first three, 'fd' to -1, and leave the rest zero. */
struct dps_client {
    const char *address;
    int stop_fd;         /* Once it is readable, every wait ends with -ECANCELED. */
    int64_t patience_ns; /* For a silent server. */
    int fd;

    nghttp2_session *session;
    int32_t stream;
    bool is_open;
    int status; /* Of the call; -1 until it is told. */
    char message[256];
    struct dps_buf received;
    size_t n_taken;
};

int dps_client_connect(struct dps_client *client, struct dps_error *err);
void dps_client_disconnect(struct dps_client *client);

/* With an empty request. */
int dps_client_call(struct dps_client *client, const char *path, struct dps_error *err);

/* Returns 1 and a message, which lasts until the next call; or 0 at the end of a call that went
 * well.  -ENOSYS means that the server has no such method. */
int dps_client_read(struct dps_client *client, struct dps_slice *message, struct dps_error *err);

/* Returns 0 when the time has come. */
int dps_client_sleep(const struct dps_client *client, int64_t until_ns);
