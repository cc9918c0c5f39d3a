#include "series/histogram.h"

#include <math.h>
#include <search.h>

struct bucket_row {
    struct dps_row_state state;
    struct dps_histogram *histogram;
    size_t index; /* Among the histogram's buckets. */

    /* The increase of the count or the sum while the other of the two was absent. */
    uint64_t pending[DPS_HISTOGRAM_SUM + 1];
};

bool dps_table_is_histogram(const struct dps_table *table)
{
    return table->flags & DPS_TABLE_HISTOGRAM && table->n_labels >= DPS_N_BOUND_LABELS &&
           (dps_table_counters(table) & 3) == 3;
}

static int compare_histograms(const void *a, const void *b)
{
    const struct dps_histogram *left = a, *right = b;
    return dps_row_compare_bytes(left->row, right->row);
}

static void free_histogram(void *item)
{
    struct dps_histogram *histogram = item;
    dps_row_unref(histogram->row);
    dps_array_free(&histogram->buckets);
    free(histogram);
}

/* Finds or starts the histogram of the bucket 'row', whose first 'len' bytes of labels name it. */
static struct dps_histogram *find_histogram(struct dps_histograms *histograms,
                                            const struct dps_row *row, size_t len)
{
    struct dps_histogram *fresh = calloc(1, sizeof *fresh), **found = NULL;
    if (!fresh)
        return NULL;
    fresh->row = dps_row_new(++histograms->last_id, row->labels, len);
    if (fresh->row && dps_array_reserve(&histograms->all, histograms->all.n + 1))
        found = tsearch(fresh, &histograms->by_labels, compare_histograms);
    if (!found || *found != fresh) {
        free_histogram(fresh);
        return found ? *found : NULL;
    }
    fresh->row->born_ns = row->born_ns;
    fresh->row->flags = row->flags;
    histograms->all.at[histograms->all.n++] = fresh;
    return fresh;
}

static bool read_bound(const char *label, uint64_t *bound)
{
    char *end;
    errno = 0;
    *bound = strtoull(label, &end, 10);
    return dps_is_digit(*label) && !*end && !errno;
}

/* A row whose bounds make no sense is no bucket, and is left out. */
static bool bucket_joined(void *owner, void *state)
{
    struct dps_histograms *histograms = owner;
    struct bucket_row *own = state;
    const struct dps_row *row = own->state.row;
    size_t first_bound = histograms->intervals.table->n_labels - DPS_N_BOUND_LABELS;
    const char *min = dps_row_label(row, first_bound), *max = dps_row_label(row, first_bound + 1);
    struct dps_histogram_bucket bucket = { 0 };
    if (!read_bound(min, &bucket.min) || !read_bound(max, &bucket.max) || bucket.min > bucket.max)
        return false;

    own->histogram = find_histogram(histograms, row, (size_t)(min - row->labels));
    if (!own->histogram || !dps_array_push(&own->histogram->buckets, bucket)) {
        histograms->intervals.failed = true;
        return false;
    }
    own->index = own->histogram->buckets.n - 1;
    own->histogram->n_rows++;
    return true;
}

/* A count without its sum, or the reverse, would falsify the mean.  The next increase of an absent
 * counter covers its absence, so the other waits for it.  After a reset nothing does. */
static void take_bucket(void *owner, void *state, const struct dps_interval *interval)
{
    struct bucket_row *own = state;
    uint64_t both = ((struct dps_intervals *)owner)->metrics;
    DPS_EACH_BIT (metric, interval->known & both)
        dps_total_add(&own->pending[metric], interval->increase[metric]);
    if (interval->known == both) {
        uint64_t count = own->pending[DPS_HISTOGRAM_COUNT];
        dps_total_add(&own->histogram->buckets.at[own->index].count, count);
        dps_total_add(&own->histogram->count, count);
        dps_total_add(&own->histogram->sum, own->pending[DPS_HISTOGRAM_SUM]);
    }
    if (interval->known == both || interval->present & both & ~interval->known)
        memset(own->pending, 0, sizeof own->pending);
}

static void bucket_left(void *owner, void *state)
{
    ((struct bucket_row *)state)->histogram->n_rows--;
}

void dps_histograms_init(struct dps_histograms *histograms, const struct dps_table *table,
                         int64_t start_ns)
{
    static const struct dps_interval_consumer consumer = { bucket_joined, take_bucket,
                                                           bucket_left };
    *histograms = (struct dps_histograms){
        .intervals = { .table = table,
                       .consumer = &consumer,
                       .metrics = DPS_BIT(DPS_HISTOGRAM_COUNT) | DPS_BIT(DPS_HISTOGRAM_SUM),
                       .state_size = sizeof(struct bucket_row),
                       .start_ns = start_ns,
                       .skips_idle = true,
                       .spans_runs = true },
    };
}

void dps_histograms_forget_ended(struct dps_histograms *histograms)
{
    size_t n_kept = 0;
    DPS_EACH (histogram, &histograms->all) {
        if ((*histogram)->n_rows) {
            histograms->all.at[n_kept++] = *histogram;
        } else {
            tdelete(*histogram, &histograms->by_labels, compare_histograms);
            free_histogram(*histogram);
        }
    }
    histograms->all.n = n_kept;
}

void dps_histograms_free(struct dps_histograms *histograms)
{
    dps_intervals_free(&histograms->intervals);
    tdestroy(histograms->by_labels, free_histogram);
    dps_array_free(&histograms->all);
}

static int compare_buckets(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_histogram_bucket *)a)->max,
                       ((const struct dps_histogram_bucket *)b)->max);
}

double dps_quantile_rank(double share, uint64_t count)
{
    return fmin(fmax(ceil(share * (double)count), 1), fmax((double)count, 1));
}

double dps_bucket_value(const struct dps_histogram_bucket *bucket, double rank)
{
    return (double)bucket->min +
           (double)(bucket->max - bucket->min) * (rank - 0.5) / (double)bucket->count;
}

/* The value that has the place 'rank', from 1, among those of the sorted buckets. */
static double value_at(const struct dps_histogram_bucket *buckets, size_t n_buckets, double rank)
{
    for (const struct dps_histogram_bucket *bucket = buckets; bucket < buckets + n_buckets;
         bucket++) {
        double count = (double)bucket->count;
        if (rank <= count)
            return dps_bucket_value(bucket, rank);
        rank -= count;
    }
    return NAN;
}

bool dps_histogram_quantiles(const struct dps_histogram *histogram, const double *shares, size_t n,
                             double *values)
{
    size_t n_buckets = histogram->buckets.n;
    struct dps_histogram_bucket *sorted = calloc(n_buckets, sizeof *sorted);
    if (!sorted)
        return false;
    memcpy(sorted, histogram->buckets.at, n_buckets * sizeof *sorted);
    qsort(sorted, n_buckets, sizeof *sorted, compare_buckets);
    for (size_t i = 0; i < n; i++)
        values[i] = value_at(sorted, n_buckets, dps_quantile_rank(shares[i], histogram->count));
    free(sorted);
    return true;
}
