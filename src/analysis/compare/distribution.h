/* The quantiles of a histogram over one run, and how far each may be from the truth.
 *
 * Three things make a quantile uncertain: the width of its bucket, the number of values, and how
 * alike the values are that follow each other.  The last shows in how much the share of values
 * beyond the quantile differs between parts of the run. */
#pragma once

#include "series/histogram.h"

#define DPS_RUN_PARTS 16

/* The count of a bucket in each part of the run. */
struct dps_part_counts {
    uint64_t in[DPS_RUN_PARTS];
};

typedef DPS_ARRAY(struct dps_part_counts) dps_bucket_parts;

/* The histograms of one table.  Start with dps_histograms_init() on the first member. */
struct dps_parted_histograms {
    struct dps_histograms histograms;
    DPS_ARRAY(dps_bucket_parts) parts; /* As 'histograms.all', and the buckets of each. */
    uint64_t n_blocks;
    int shift; /* A part has two to this power of blocks. */
};

/* False if memory ran out. */
bool dps_parted_histograms_add(struct dps_parted_histograms *parted, const struct dps_frame *frame,
                               const struct dps_block *block);
void dps_parted_histograms_free(struct dps_parted_histograms *parted);

struct dps_parted_bucket {
    struct dps_histogram_bucket bucket;
    struct dps_part_counts parts;
};

/* The values of one name in one run.  All zeros is empty. */
struct dps_distribution {
    uint64_t count, sum;
    DPS_ARRAY(struct dps_parted_bucket) buckets;
};

/* Adds the histogram at 'index' in 'parted'.  False if memory ran out. */
bool dps_distribution_merge(struct dps_distribution *distribution,
                            const struct dps_parted_histograms *parted, size_t index);

/* Puts the buckets in order, which all that follows needs. */
void dps_distribution_finish(struct dps_distribution *distribution);

/* The quantile at 'share', from 0 to 1, as a report gives it.  The values must not be empty. */
double dps_distribution_quantile(const struct dps_distribution *distribution, double share);

/* The fewest values whose quantile at 'share' is compared. */
uint64_t dps_quantile_min_count(double share);

/* How much smaller and larger the difference of two quantiles may be than it was measured. */
struct dps_quantile_error {
    double below, above;
};

/* For the quantile of 'b' less that of 'a': by the widths of their buckets alone. */
struct dps_quantile_error dps_quantile_rounding(const struct dps_distribution *a,
                                                const struct dps_distribution *b, double share);

/* The same with the variation, which is exceeded by the chance 'risk'.  NaN with too few values. */
struct dps_quantile_error dps_quantile_margins(const struct dps_distribution *a,
                                               const struct dps_distribution *b, double share,
                                               double risk);
