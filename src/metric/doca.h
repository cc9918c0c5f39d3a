/* The tables of DOCA Flow's counters.  They are here because the source is not all that makes them,
 * and because the view and the gRPC service of Counter-Spy know their shape. */
#pragma once

#include "metric/frame.h"

enum dps_doca_table {
    DPS_DOCA_COUNTERS,
    DPS_DOCA_PIPES,
    DPS_DOCA_PORTS,
    DPS_N_DOCA_TABLES,
};

extern const struct dps_table dps_doca_tables[DPS_N_DOCA_TABLES];

/* A port has the first two labels.  A counter of no pipe, or of no port, has those empty. */
enum {
    DPS_DOCA_PID,
    DPS_DOCA_PORT,
    DPS_DOCA_PIPE,
    DPS_DOCA_PIPE_ID,

    DPS_DOCA_KIND = 4, /* Of a counter. */
    DPS_DOCA_ENTRY,

    DPS_DOCA_TYPE = 4, /* Of a pipe. */
    DPS_DOCA_ROOT,
};

enum {
    DPS_DOCA_PACKETS,
    DPS_DOCA_BYTES,
};

enum dps_doca_kind {
    DPS_DOCA_MISS,
    DPS_DOCA_SHARED,
    DPS_DOCA_OF_ENTRY,
};

/* What a row is called.  A negative number leaves its label empty. */
struct dps_doca_name {
    int64_t pid, port, pipe_id;
    const char *pipe;
    enum dps_doca_kind kind;
    uint64_t entry;
    uint32_t type;
    bool is_root;
};

/* Adds a row to one of 'blocks', which are those of the three tables.  NULL if memory ran out. */
struct dps_row *dps_doca_add(struct dps_block *blocks, enum dps_doca_table table,
                             const struct dps_doca_name *name);

/* Which of them 'table' is, also if it comes from a recording; or DPS_N_DOCA_TABLES. */
enum dps_doca_table dps_doca_identify(const struct dps_table *table);

enum dps_doca_kind dps_doca_kind_of(const struct dps_row *counter);
uint32_t dps_doca_type_of(const struct dps_row *pipe);
