/* One reading of DOCA Flow's counters, and the replies of getFlowCounts that are made of it. */
#pragma once

#include "analysis/doca_pipes.h"

#define DPS_SERVICE_COUNTS "doca_flow_counter_spy.CounterSpy"
#define DPS_PATH_COUNTS "/" DPS_SERVICE_COUNTS "/getFlowCounts"

struct dps_doca_reading {
    uint64_t row_id, packets, bytes;
};

/* Constant once it is made.  Connections keep it, to count their next deltas from. */
struct dps_readings {
    atomic_uint refs;
    size_t n;
    struct dps_doca_reading at[]; /* In the order of the rows of the counters' block. */
};

/* A counter that was not read keeps its values in 'last', if there is one.  NULL without memory. */
struct dps_readings *dps_readings_new(const struct dps_block *counters,
                                      const struct dps_readings *last);

/* These take NULL. */
struct dps_readings *dps_readings_ref(struct dps_readings *readings);
void dps_readings_unref(struct dps_readings *readings);

/* The reading of that row, or one of zeros.  Ids must rise from call to call with one '*next'. */
struct dps_doca_reading dps_readings_find(const struct dps_readings *readings, uint64_t row_id,
                                          size_t *next);

/* All that the replies to one reading share. */
struct dps_counts {
    int64_t unix_ns;
    const struct dps_block *counters;
    struct dps_pipes pipes;
    struct dps_readings *readings;
};

/* reply.c: appends a gRPC message with the deltas since 'before', which may be NULL. */
void dps_counts_put_reply(const struct dps_counts *counts, const struct dps_readings *before,
                          struct dps_buf *out);
