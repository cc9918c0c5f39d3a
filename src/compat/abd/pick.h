/* Picks from frames the values that ABD's files want, and writes them as its JSON has them. */
#pragma once

#include "compat/abd/usage.h"

#define DPS_ABD_MIB 0x1p20
#define DPS_ABD_GIB 0x1p30

/* The block that has the metric, or NULL. */
const struct dps_block *dps_abd_block(const struct dps_frame *frame, const char *metric);

/* Writes a label that is a number as one, and any other as null. */
void dps_abd_put_id(struct dps_buf *buf, const char *key, const char *label);

/* Writes the value in 'raw' that 'mask' selects, or null if it selects none. */
void dps_abd_put_count(struct dps_buf *buf, const char *key, const uint64_t *raw, uint64_t mask);

/* Writes a time to the microsecond. */
void dps_abd_put_seconds(struct dps_buf *buf, const char *key, int64_t ns);

/* Gives 'block' to 'intervals', which start anew, from 'start_ns', if its table is another.  Each
 * row's state is a struct dps_abd_usage.  Returns false if memory ran out. */
bool dps_abd_follow(struct dps_intervals *intervals, const struct dps_interval_consumer *consumer,
                    int64_t start_ns, const struct dps_frame *frame, const struct dps_block *block);
