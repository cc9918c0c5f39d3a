/* Both ends of dpscope.v1.Frames/Watch, which streams a recording. */
#pragma once

#include <zstd.h>

#include "net/grpc/client.h"
#include "net/grpc/server.h"
#include "serve/grpc/rpc.h"
#include "store/decoder.h"

#define DPS_SERVICE_FRAMES "dpscope.v1.Frames"
#define DPS_PATH_WATCH "/" DPS_SERVICE_FRAMES "/Watch"

/* In the response to Watch: how long the first sample may be in coming. */
#define DPS_HEADER_INTERVAL "dpscope-interval-ns"

/* Borrows 'host'.  If 'controls_sampler', the service starts the host's sampler for its first
 * watcher and stops it after the last.  If not, pass it every frame with dps_watch_take_frame().
 * NULL if memory ran out. */
struct dps_watch_service *dps_watch_service_add(struct dps_server *server,
                                                const struct dps_served_host *host,
                                                bool controls_sampler);
dps_sink_fn dps_watch_take_frame;

/* All zeros is a fresh client.  It outlasts connections, and so do its tables. */
struct dps_watch_client {
    struct dps_decoder *decoder;
    ZSTD_DCtx *zstd;
    struct dps_buf stream, chunk;
    bool has_header;
};

int dps_watch_client_start(struct dps_watch_client *watch, struct dps_client *client,
                           struct dps_error *err);
int dps_watch_client_next(struct dps_watch_client *watch, struct dps_client *client,
                          const struct dps_frame **framep, struct dps_error *err);
void dps_watch_client_free(struct dps_watch_client *watch);
