/* Quantiles of a stream in bounded memory.  They are exact while it has at most 1,024 distinct
 * values.  Beyond that, close values are merged into one of them, by less than 0.4%. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DPS_SKETCH_BATCH 64

struct dps_sketch_bin;

/* All zeros is an empty sketch.  With only 'count' set, it holds so many zeros.  A stream of one
 * value allocates nothing. */
struct dps_sketch {
    uint64_t count;
    double min, max;             /* Complete only when it is finished. */
    struct dps_sketch_bin *bins; /* A hash table. */
    uint32_t n_bins, capacity;
    unsigned merged_bits; /* How many low bits of a double do not tell bins apart. */
    unsigned n_waiting;
    double *waiting; /* Values that will go into a large table together. */
};

bool dps_sketch_add_slowly(struct dps_sketch *sketch, double value);

/* 'value' must be finite.  Returns false if memory ran out. */
static inline bool dps_sketch_add(struct dps_sketch *sketch, double value)
{
    if (!sketch->bins && value == sketch->min) {
        sketch->count++;
        return true;
    }
    /* A batch's first value makes room in the table, and its last moves the batch there. */
    if (!sketch->n_waiting || sketch->n_waiting == DPS_SKETCH_BATCH - 1)
        return dps_sketch_add_slowly(sketch, value);
    sketch->count++;
    sketch->waiting[sketch->n_waiting++] = value;
    return true;
}

/* Stores the quantile for each of the ascending 'shares', interpolated between ranks as NumPy and
 * pandas do, and frees the sketch's memory.  It must not be empty. */
void dps_sketch_finish(struct dps_sketch *sketch, const double *shares, double *quantiles,
                       size_t n);

void dps_sketch_free(struct dps_sketch *sketch);
