#include "series/sketch.h"

#include <string.h>

#include "base/array.h"

#define EXACT_BINS 1024
#define FIRST_CAPACITY 8

/* MAX_MERGED_BITS leaves 8 bits of mantissa.  From there on the table grows, by at most 256 bins
 * for each power of two that the values span. */
#define MAX_MERGED_BITS 44
#define FIRST_MERGED_BITS 28
#define MERGED_BITS_STEP 4

/* The large tables of a thousand series do not fit the cache.  Values wait and go in by batches, so
 * that their misses overlap.  A table that is half full has room for one. */
#define BATCH_CAPACITY 256

struct dps_sketch_bin {
    double value;
    uint64_t count; /* 0 in a free bin. */
};

static uint64_t key_of(double value, unsigned merged_bits)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> merged_bits;
}

static uint32_t home_of(const struct dps_sketch *sketch, uint64_t key)
{
    return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - __builtin_ctz(sketch->capacity)));
}

static inline void put(struct dps_sketch *sketch, double value, uint64_t count)
{
    uint64_t key = key_of(value, sketch->merged_bits);
    uint32_t mask = sketch->capacity - 1;
    uint32_t index = home_of(sketch, key);
    while (sketch->bins[index].count &&
           key_of(sketch->bins[index].value, sketch->merged_bits) != key)
        index = (index + 1) & mask;

    struct dps_sketch_bin *bin = &sketch->bins[index];
    if (!bin->count) {
        bin->value = value;
        sketch->n_bins++;
    }
    bin->count += count;
}

/* Moves the waiting values into the table.  It works on a copy, which can stay in registers while
 * the bins are written. */
static void put_waiting(struct dps_sketch *sketch)
{
    struct dps_sketch own = *sketch;
    for (size_t i = 0; i < own.n_waiting; i++) {
        __builtin_prefetch(&own.bins[home_of(&own, key_of(own.waiting[i], own.merged_bits))]);
        own.min = DPS_MIN(own.min, own.waiting[i]);
        own.max = DPS_MAX(own.max, own.waiting[i]);
    }
    for (size_t i = 0; i < own.n_waiting; i++)
        put(&own, own.waiting[i], 1);
    own.n_waiting = 0;
    *sketch = own;
}

static bool rebuild(struct dps_sketch *sketch, uint32_t capacity, unsigned merged_bits)
{
    struct dps_sketch old = *sketch;
    struct dps_sketch_bin *bins = calloc(capacity, sizeof *bins);
    if (!bins)
        return false;
    sketch->bins = bins;
    sketch->capacity = capacity;
    sketch->n_bins = 0;
    sketch->merged_bits = merged_bits;

    if (!old.bins)
        put(sketch, old.min, old.count);
    for (uint32_t i = 0; old.bins && i < old.capacity; i++) {
        if (old.bins[i].count)
            put(sketch, old.bins[i].value, old.bins[i].count);
    }
    free(old.bins);
    return true;
}

static bool make_room(struct dps_sketch *sketch)
{
    while (sketch->n_bins > sketch->capacity / 2) {
        bool grow = sketch->capacity < 2 * EXACT_BINS || sketch->merged_bits == MAX_MERGED_BITS;
        unsigned merged_bits =
            sketch->merged_bits ? sketch->merged_bits + MERGED_BITS_STEP : FIRST_MERGED_BITS;
        if (!rebuild(sketch, sketch->capacity << grow, grow ? sketch->merged_bits : merged_bits))
            return false;
    }
    return true;
}

bool dps_sketch_add_slowly(struct dps_sketch *sketch, double value)
{
    if (!sketch->count) {
        *sketch = (struct dps_sketch){ .count = 1, .min = value, .max = value };
        return true;
    }
    if (!sketch->bins && !rebuild(sketch, FIRST_CAPACITY, 0))
        return false;

    if (!make_room(sketch))
        return false;
    sketch->count++;
    sketch->min = DPS_MIN(sketch->min, value);
    sketch->max = DPS_MAX(sketch->max, value);
    if (!sketch->waiting && sketch->capacity >= BATCH_CAPACITY)
        sketch->waiting = malloc(DPS_SKETCH_BATCH * sizeof *sketch->waiting);
    if (!sketch->waiting) {
        put(sketch, value, 1);
        return true;
    }
    sketch->waiting[sketch->n_waiting++] = value;
    if (sketch->n_waiting == DPS_SKETCH_BATCH)
        put_waiting(sketch);
    return true;
}

static int compare_bins(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_sketch_bin *)a)->value,
                       ((const struct dps_sketch_bin *)b)->value);
}

static void sort_bins(struct dps_sketch *sketch)
{
    put_waiting(sketch);
    size_t n = 0;
    for (size_t i = 0; i < sketch->capacity; i++) {
        if (sketch->bins[i].count)
            sketch->bins[n++] = sketch->bins[i];
    }
    qsort(sketch->bins, n, sizeof *sketch->bins, compare_bins);
}

static double value_at(const struct dps_sketch *sketch, uint64_t rank)
{
    if (!sketch->bins || rank == 0)
        return sketch->min;
    if (rank >= sketch->count - 1)
        return sketch->max;
    const struct dps_sketch_bin *bin = sketch->bins;
    for (; rank >= bin->count; bin++)
        rank -= bin->count;
    return bin->value;
}

void dps_sketch_finish(struct dps_sketch *sketch, const double *shares, double *quantiles, size_t n)
{
    if (sketch->bins)
        sort_bins(sketch);
    for (size_t i = 0; i < n; i++) {
        double position = shares[i] * (double)(sketch->count - 1);
        uint64_t rank = (uint64_t)position;
        double low = value_at(sketch, rank);
        quantiles[i] = low + (value_at(sketch, rank + 1) - low) * (position - (double)rank);
    }
    dps_sketch_free(sketch);
}

void dps_sketch_free(struct dps_sketch *sketch)
{
    free(sketch->bins);
    free(sketch->waiting);
    sketch->bins = NULL;
    sketch->waiting = NULL;
}
