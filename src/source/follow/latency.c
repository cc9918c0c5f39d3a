#include "source/follow/latency.h"

#include <inttypes.h>
#include <stdio.h>

#define STEPS 16
#define STEP_BITS 4

/* A bucket must end at each power of two, so it takes the values above its start up to its end.
 * The last takes all beyond 18 minutes. */
static unsigned number_of(uint64_t ns)
{
    if (ns <= STEPS)
        return (unsigned)ns;
    unsigned shift = 63U - (unsigned)__builtin_clzll(ns - 1) - STEP_BITS;
    return DPS_MIN(shift * STEPS + (unsigned)((ns - 1) >> shift) + 1, DPS_LATENCY_BUCKETS - 1U);
}

static uint64_t largest_of(unsigned number)
{
    if (number <= STEPS)
        return number;
    unsigned shift = (number - 1) / STEPS - 1;
    return (uint64_t)(number - shift * STEPS) << shift;
}

bool dps_latency_add(struct dps_latency *latency, uint64_t ns)
{
    unsigned number = number_of(ns);
    if (!latency->positions[number]) {
        if (!dps_array_push(&latency->buckets, (struct dps_latency_bucket){ number }))
            return false;
        latency->positions[number] = (uint16_t)latency->buckets.n;
    }
    struct dps_latency_bucket *bucket = &latency->buckets.at[latency->positions[number] - 1];
    bucket->count++;
    bucket->sum += ns;
    return true;
}

static struct dps_row *add_row(struct dps_block *block, const char *const *labels, unsigned number)
{
    char min[24], max[24];
    snprintf(min, sizeof min, "%" PRIu64, number ? largest_of(number - 1) + 1 : 0);
    snprintf(max, sizeof max, "%" PRIu64, largest_of(number));
    const char *all[DPS_MAX_LABELS];
    size_t n = block->table->n_labels - 2;
    memcpy((void *)all, (const void *)labels, n * sizeof *all);
    all[n] = min;
    all[n + 1] = max;
    return dps_block_add(block, all);
}

bool dps_latency_set_rows(struct dps_latency *latency, struct dps_block *block,
                          const char *const *labels, int64_t previous_ns)
{
    DPS_EACH (bucket, &latency->buckets) {
        if (!bucket->row) {
            bucket->row = add_row(block, labels, bucket->number);
            if (!bucket->row)
                return false;
            bucket->row->born_ns = previous_ns;
        }
        struct dps_values *values = dps_block_values(block, bucket->row);
        dps_values_set(values, 0, bucket->count);
        dps_values_set(values, 1, bucket->sum);
    }
    return true;
}

void dps_latency_free(struct dps_latency *latency)
{
    dps_array_free(&latency->buckets);
}
