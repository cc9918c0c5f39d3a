/* Picks from frames the values that ABD's files want, and writes them as its JSON has them. */
#pragma once

#include "series/intervals.h"
#include "series/lookup.h"

#define DPS_ABD_MIB 0x1p20
#define DPS_ABD_GIB 0x1p30

/* The block that has the metric, or NULL. */
const struct dps_block *dps_abd_block(const struct dps_frame *frame, const char *metric);

/* The sum of those values in 'raw' that 'mask' selects, or NaN if it selects none. */
double dps_abd_level(const struct dps_table *table, const uint64_t *raw, uint64_t mask);

/* Writes a label that is a number as one, and any other as null. */
void dps_abd_put_id(struct dps_buf *buf, const char *key, const char *label);

/* Writes the value in 'raw' that 'mask' selects, or null if it selects none. */
void dps_abd_put_count(struct dps_buf *buf, const char *key, const uint64_t *raw, uint64_t mask);

/* Writes a time to the microsecond. */
void dps_abd_put_seconds(struct dps_buf *buf, const char *key, int64_t ns);

/* Gives 'block' to intervals that start as in 'setup', and start anew if its table is another.
 * Returns false if memory ran out. */
bool dps_abd_follow(struct dps_intervals *intervals, struct dps_intervals setup,
                    const struct dps_frame *frame, const struct dps_block *block);
