/* Makes frames of the replies of an original Counter-Spy server. */
#pragma once

#include "base/map.h"
#include "metric/doca.h"
#include "net/grpc/client.h"

#define DPS_COUNTS_PERIOD_NS DPS_SECOND

struct dps_known_row {
    struct dps_row *row; /* NULL once the next reply has taken it over. */
    uint64_t serial;
    enum dps_doca_table table;
    uint32_t n_duplicates; /* Later rows of the same reply that had its key. */
};

typedef DPS_MAP(struct dps_known_row) dps_known_rows;

/* All zeros is a fresh client.  It outlasts connections, and so do its tables. */
struct dps_counts_client {
    struct dps_block blocks[DPS_N_DOCA_TABLES], *block_list[DPS_N_DOCA_TABLES];
    struct dps_frame frame;
    dps_known_rows known;
    uint64_t last_serial[DPS_N_DOCA_TABLES];
    int64_t due_ns;
};

/* Waits until the next reading is due, and asks for it.  The frame lasts until the next call. */
int dps_counts_client_next(struct dps_counts_client *counts, struct dps_client *client,
                           const struct dps_frame **framep, struct dps_error *err);
void dps_counts_client_free(struct dps_counts_client *counts);
