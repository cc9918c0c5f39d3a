/* What gRPC's server needs of the command line, and what its client offers it. */
#pragma once

#include "metric/audience.h"
#include "net/tls.h"

#define DPS_GRPC_PORT "50051"

/* What a server serves. */
struct dps_served_host {
    const struct dps_origin *origin;
    void *context;

    /* 'stop' also follows a failure. */
    int (*start)(void *context, dps_sink_fn *sink, void *sink_context, struct dps_error *err);
    void (*stop)(void *context);

    /* May be NULL.  See dps_read_doca_fn in compat/counter_spy/service.h. */
    int (*read_doca)(void *context, const struct dps_frame **framep, struct dps_error *err);

    /* Called once for a connection that asks for samples.  NULL if every client may see all. */
    dps_identify_fn *identify;
};

struct dps_remote_opts {
    const char *address;
    struct dps_tls_files tls; /* Without 'ca' there is no TLS. */
    const char *tls_name;     /* NULL for the host in 'address'. */
};

struct dps_remote;

struct dps_remote_class {
    /* 'opts' is borrowed.  Its files are read, but nothing is tried yet. */
    int (*new)(const struct dps_remote_opts *opts, struct dps_remote **remotep,
               struct dps_error *err);
    void (*free)(struct dps_remote *remote);

    /* Connects, and waits for the first frame, which tells the origin. */
    int (*connect)(struct dps_remote *remote, struct dps_origin *origin, struct dps_error *err);

    /* Hands frames on from a thread of its own, and connects anew whenever it must.  Each loss is
     * told in a warning.  Tables keep their address, and time never goes back. */
    int (*run)(struct dps_remote *remote, dps_sink_fn *sink, void *context, struct dps_error *err);

    /* Stops after the next tick, or when that is overdue. */
    void (*end)(struct dps_remote *remote);
};
