/* Quantiles of a stream in bounded memory.  They are exact while it has at most 1,024 distinct
 * values.  Beyond that, close values are merged into one of them, by less than 0.4%. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dps_sketch_bin;

/* All zeros is an empty sketch.  A stream of one value allocates nothing. */
struct dps_sketch {
    uint64_t count;
    double min, max;
    struct dps_sketch_bin *bins; /* A hash table. */
    uint32_t n_bins, capacity;
    unsigned blur; /* How many low bits of a double do not tell bins apart. */
};

/* 'value' must be finite.  Returns false if memory ran out. */
bool dps_sketch_add(struct dps_sketch *sketch, double value);

/* Stores the quantile for each of the ascending 'shares', interpolated between ranks as NumPy and
 * pandas do, and frees the sketch's memory.  It must not be empty. */
void dps_sketch_finish(struct dps_sketch *sketch, const double *shares, double *quantiles,
                       size_t n);

void dps_sketch_free(struct dps_sketch *sketch);
