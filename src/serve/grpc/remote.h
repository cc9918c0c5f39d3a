/* The frames of another host.  remote.c keeps them coming; watch_client.c gets them from one of our
 * servers, and client.c makes them of the replies of an original Counter-Spy. */
#pragma once

#include <zstd.h>

#include "base/intern.h"
#include "metric/doca.h"
#include "net/grpc/client.h"
#include "serve/grpc/rpc.h"
#include "store/decoder.h"

/* See struct dps_remote_class. */
int dps_remote_new(const struct dps_remote_opts *opts, struct dps_remote **remotep,
                   struct dps_error *err);
void dps_remote_free(struct dps_remote *remote);
int dps_remote_connect(struct dps_remote *remote, struct dps_origin *origin, struct dps_error *err);
int dps_remote_run(struct dps_remote *remote, dps_sink_fn *sink, void *context,
                   struct dps_error *err);
void dps_remote_end(struct dps_remote *remote);

/* For both of these, all zeros is a fresh one.  It outlasts connections, and so do its tables. */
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

struct dps_known_row {
    struct dps_row *row; /* NULL once the next reply has taken it over. */
    uint64_t serial;
    enum dps_doca_table table;
    uint32_t n_twins; /* Later ones of the same reply that had its key. */
};

struct dps_known_rows {
    struct dps_intern keys;
    DPS_ARRAY(struct dps_known_row) rows; /* By key. */
};

struct dps_counts_client {
    struct dps_block blocks[DPS_N_DOCA_TABLES], *block_list[DPS_N_DOCA_TABLES];
    struct dps_frame frame;
    struct dps_known_rows known;
    uint64_t last_serial[DPS_N_DOCA_TABLES];
    int64_t due_ns;
};

#define DPS_COUNTS_PERIOD_NS DPS_SECOND

int dps_counts_client_next(struct dps_counts_client *counts, struct dps_client *client,
                           const struct dps_frame **framep, struct dps_error *err);
void dps_counts_client_free(struct dps_counts_client *counts);
