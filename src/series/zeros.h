/* Finds the zeros from which new counters have started.  A row may appear with its first count, and
 * then has a birth.  Whoever hands out raw readings puts its zero before that count, or the last
 * reading minus the first would leave the count out. */
#pragma once

#include "series/intervals.h"

/* The counters of a row that were zero at its birth, and whose first reading is in the frame. */
struct dps_zero {
    const struct dps_block *block;
    size_t index; /* Of the row in that block. */
    uint64_t counters;
    int64_t time_ns;
};

/* All zeros is one that has seen no frame. */
struct dps_zeros {
    DPS_ARRAY(struct dps_zero) found; /* In the latest frame, in the order of its rows. */

    struct dps_span span; /* Of the frames of the recorder's present run. */
    uint64_t run;
    DPS_MAP(struct dps_zero_table) tables;
};

/* Takes each frame in turn, and fills 'found'.  A row that was born before the first frame of its
 * run has no zero, and one that is first read at zero, or at its birth, needs none.  False if
 * memory ran out. */
bool dps_zeros_find(struct dps_zeros *zeros, const struct dps_frame *frame);

void dps_zeros_free(struct dps_zeros *zeros);

static inline struct dps_row *dps_zero_row(const struct dps_zero *zero)
{
    return zero->block->rows.at[zero->index];
}
