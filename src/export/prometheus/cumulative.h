/* Turns a table of histogram buckets into one with a row for each histogram, whose counters are
 * Prometheus' cumulative buckets.  A source's own buckets are many and come and go, which
 * histogram_quantile() cannot work with, so these have fixed bounds: the powers of two. */
#pragma once

#include "series/histogram.h"

/* In ns, the last of the bounds is 18 minutes. */
#define DPS_N_CUMULATIVE_BOUNDS 41

/* After the count and the sum, each metric counts the values up to 1 << (its index - this). */
#define DPS_FIRST_CUMULATIVE (DPS_HISTOGRAM_SUM + 1)

struct dps_cumulative;

/* Takes the next block of a table of histograms, and makes '*cumulativep' if that is NULL.  The
 * block that it returns lasts until the next call, and that block's table until
 * dps_cumulative_free().  Returns NULL if memory ran out. */
const struct dps_block *dps_cumulative_add(struct dps_cumulative **cumulativep,
                                           const struct dps_frame *frame,
                                           const struct dps_block *block);

/* Takes NULL. */
void dps_cumulative_free(struct dps_cumulative *cumulative);
