/* What the module "grpc" offers: the server of `serve`, and the client of `top -r` and `record -r`.
 */
#pragma once

#include "base/module.h"
#include "metric/frame.h"

#define DPS_GRPC_PORT "50051"

/* What a server serves.  It samples only while someone is watching. */
struct dps_serve_opts {
    const char *address;
    const struct dps_origin *origin;
    bool ends_with_stdin;
    void *context;

    /* Called once, with the address that it has got. */
    void (*listening)(void *context, const char *address, bool is_loopback);

    /* The sink gets the first frames before 'start' returns.  'stop' also follows a failure. */
    int (*start)(void *context, dps_sink_fn *sink, void *sink_context, struct dps_error *err);
    void (*stop)(void *context);

    /* May be NULL.  Reads the doca source now, on any thread; the frame lasts until the next call.
     */
    int (*read_doca)(void *context, const struct dps_frame **framep, struct dps_error *err);
};

struct dps_remote;

struct dps_rpc {
    struct dps_module module;

    /* Returns after SIGINT or SIGTERM. */
    int (*serve)(const struct dps_serve_opts *opts, struct dps_error *err);

    /* 'address' is borrowed.  Nothing is tried yet. */
    int (*remote_new)(const char *address, struct dps_remote **remotep, struct dps_error *err);
    void (*remote_free)(struct dps_remote *remote);

    /* Connects, and waits for the first frame, which tells the origin. */
    int (*remote_connect)(struct dps_remote *remote, struct dps_origin *origin,
                          struct dps_error *err);

    /* Hands frames on from a thread of its own, and connects anew whenever it must.  Each loss is
     * told in a warning.  Tables keep their address, and time never goes back. */
    int (*remote_run)(struct dps_remote *remote, dps_sink_fn *sink, void *context,
                      struct dps_error *err);

    /* Stops after the next tick, or when that is overdue. */
    void (*remote_end)(struct dps_remote *remote);
};
