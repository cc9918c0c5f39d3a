/* A mean and its uncertainty, by the method of batch means.  Samples that follow each other are
 * correlated, so their own spread would understate it.  The spread of 32 to 64 batches of the run
 * is used instead, widened by the autocorrelation that is left between neighbouring batches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DPS_BATCHES 64

/* With fewer batches, nothing is said of the variation. */
#define DPS_MIN_BATCHES 4

/* The ratio of two sums, such as packets by seconds.  All zeros is empty. */
struct dps_batches {
    double sum, weight;
    int64_t first, last; /* Positions, such as times. */
    uint64_t n_samples;
    struct dps_batch_list *list; /* NULL while every sample has been zero. */
};

/* Returns false if memory ran out.  A position before the last counts as that. */
bool dps_batches_add(struct dps_batches *batches, int64_t position, double sum, double weight);

/* Adds a sum that came about at an unknown time.  It counts in the mean, but in no batch,
 * where it would pass for variation. */
bool dps_batches_add_unplaced(struct dps_batches *batches, int64_t position, double sum,
                              double weight);

void dps_batches_free(struct dps_batches *batches);

/* NaN if nothing was measured. */
static inline double dps_batches_mean(const struct dps_batches *batches)
{
    return batches->weight > 0 ? batches->sum / batches->weight : __builtin_nan("");
}

/* Whether most of its samples are about the same as the one before. */
bool dps_batches_hold_still(const struct dps_batches *batches);

/* Student's t for one risk, by degrees of freedom.  Start with { .risk = ... }. */
struct dps_student {
    double risk; /* That the truth lies outside a margin, on either side. */
    double quantiles[DPS_BATCHES + 1];
};

/* How far the difference of two means may be from the truth; NaN if there are too few batches. */
double dps_batches_margin(const struct dps_batches *a, const struct dps_batches *b,
                          struct dps_student *student);
