/* Histograms, which are ordinary counters in a table with DPS_TABLE_HISTOGRAM.
 *
 * Each row of such a table is a bucket.  Its last two labels are the smallest and the largest value
 * that it takes, as decimal integers.  The rows that share all other labels are one histogram.  A
 * source may choose any buckets and leave out the empty ones, but a bucket that includes a power of
 * two must end there: those are the bounds that Prometheus gets. */
#pragma once

#include "series/intervals.h"

/* The first two metrics of such a table, which are both counters. */
enum {
    DPS_HISTOGRAM_COUNT, /* The number of values in the bucket. */
    DPS_HISTOGRAM_SUM,   /* Their sum.  This metric gives the histogram its name and its unit. */
};

#define DPS_N_BOUND_LABELS 2

struct dps_histogram_bucket {
    uint64_t min, max;
    uint64_t count;
};

/* The values that were added to one histogram since the stream began. */
struct dps_histogram {
    struct dps_row *row; /* Has the labels of its buckets, without their bounds. */
    uint64_t count, sum;
    DPS_ARRAY(struct dps_histogram_bucket) buckets; /* In order of appearance. */
    size_t n_rows; /* How many of its buckets are still in the table. */
};

/* The histograms of one table. */
struct dps_histograms {
    struct dps_intervals intervals; /* Pass the table's blocks to dps_intervals_add() with this. */
    DPS_ARRAY(struct dps_histogram *) all; /* In order of appearance, which is that of row ids. */
    void *by_labels;                       /* A tree for tsearch(). */
    uint64_t last_id;
};

/* A recording may claim the flag for any table, so this checks the table's shape too. */
bool dps_table_is_histogram(const struct dps_table *table);

/* A bucket that was born since 'start_ns' counts from zero. */
void dps_histograms_init(struct dps_histograms *histograms, const struct dps_table *table,
                         int64_t start_ns);

/* Forgets the histograms that have no row left, for a consumer that runs without end. */
void dps_histograms_forget_ended(struct dps_histograms *histograms);

void dps_histograms_free(struct dps_histograms *histograms);

/* The place, from 1, of the quantile at 'share' among 'count' sorted values. */
double dps_quantile_rank(double share, uint64_t count);

/* The value that has the place 'rank', from 1, in a bucket whose values are evenly spread. */
double dps_bucket_value(const struct dps_histogram_bucket *bucket, double rank);

/* Sets each of 'values' to the quantile at the same place in 'shares', which are from 0 to 1.  The
 * result lies in the bucket of the true value, whose values are taken to be evenly spread.  It is
 * NaN if the histogram is empty.  Returns false if memory ran out. */
bool dps_histogram_quantiles(const struct dps_histogram *histogram, const double *shares, size_t n,
                             double *values);
