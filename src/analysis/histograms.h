/* The histograms of several tables of a stream. */
#pragma once

#include "base/map.h"
#include "series/histogram.h"

/* By the address of the table.  All zeros is empty. */
typedef DPS_MAP(struct dps_histograms) dps_histogram_sets;

/* The block's table must pass dps_table_is_histogram().  False if memory ran out. */
bool dps_histogram_sets_add(dps_histogram_sets *sets, const struct dps_frame *frame,
                            const struct dps_block *block, int64_t start_ns);

void dps_histogram_sets_free(dps_histogram_sets *sets);
