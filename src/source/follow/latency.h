/* A histogram of times, with sixteen buckets for each power of two, and its rows. */
#pragma once

#include "metric/block.h"

#define DPS_LATENCY_BUCKETS 600

struct dps_latency_bucket {
    unsigned number;
    uint64_t count, sum;
    struct dps_row *row;
};

/* All zeros is empty. */
struct dps_latency {
    uint16_t
        positions[DPS_LATENCY_BUCKETS]; /* By a bucket's number: its index in 'buckets', plus 1. */
    DPS_ARRAY(struct dps_latency_bucket) buckets;
};

/* False if memory ran out. */
bool dps_latency_add(struct dps_latency *latency, uint64_t ns);

/* Sets a row of 'block' for each bucket.  'labels' has all of the table's but the bounds.  New rows
 * are born at 'previous_ns'.  False if memory ran out. */
bool dps_latency_set_rows(struct dps_latency *latency, struct dps_block *block,
                          const char *const *labels, int64_t previous_ns);

void dps_latency_free(struct dps_latency *latency);
