#include "analysis/compare/distribution.h"

#include <math.h>

/* With fewer, two samples of one distribution too often lie wholly apart. */
#define MIN_COUNT 10

static void join_pairs(struct dps_part_counts *counts)
{
    for (size_t i = 0; i < DPS_RUN_PARTS; i++)
        counts->in[i] = i < DPS_RUN_PARTS / 2 ? counts->in[2 * i] + counts->in[2 * i + 1] : 0;
}

/* Gives the part 'open' what each bucket has counted beyond its parts so far. */
static bool update_parts(dps_bucket_parts *parts, const struct dps_histogram *histogram,
                         size_t open)
{
    for (size_t i = 0; i < histogram->buckets.n; i++) {
        if (i == parts->n && !dps_array_push(parts, (struct dps_part_counts){ 0 }))
            return false;
        uint64_t *in = parts->at[i].in;
        in[open] = histogram->buckets.at[i].count;
        for (size_t part = 0; part < open; part++)
            in[open] -= in[part];
    }
    return true;
}

bool dps_parted_histograms_add(struct dps_parted_histograms *parted, const struct dps_frame *frame,
                               const struct dps_block *block)
{
    if (!dps_intervals_add(&parted->histograms.intervals, frame, block))
        return false;
    if (parted->n_blocks >> parted->shift == DPS_RUN_PARTS) {
        DPS_EACH (parts, &parted->parts) {
            DPS_EACH (counts, parts)
                join_pairs(counts);
        }
        parted->shift++;
    }
    size_t open = parted->n_blocks++ >> parted->shift;
    for (size_t i = 0; i < parted->histograms.all.n; i++) {
        if ((i == parted->parts.n && !dps_array_push(&parted->parts, (dps_bucket_parts){ 0 })) ||
            !update_parts(&parted->parts.at[i], parted->histograms.all.at[i], open))
            return false;
    }
    return true;
}

void dps_parted_histograms_free(struct dps_parted_histograms *parted)
{
    DPS_EACH (parts, &parted->parts)
        dps_array_free(parts);
    dps_array_free(&parted->parts);
    dps_histograms_free(&parted->histograms);
}

bool dps_distribution_merge(struct dps_distribution *distribution,
                            const struct dps_parted_histograms *parted, size_t index)
{
    const struct dps_histogram *histogram = parted->histograms.all.at[index];
    for (size_t i = 0; i < histogram->buckets.n; i++) {
        const struct dps_histogram_bucket *bucket = &histogram->buckets.at[i];
        if (!bucket->count)
            continue;
        struct dps_parted_bucket added = { *bucket, parted->parts.at[index].at[i] };
        if (!dps_array_push(&distribution->buckets, added))
            return false;
        dps_total_add(&distribution->count, bucket->count);
    }
    dps_total_add(&distribution->sum, histogram->sum);
    return true;
}

static int compare_bounds(const void *a, const void *b)
{
    const struct dps_histogram_bucket *left = &((const struct dps_parted_bucket *)a)->bucket;
    const struct dps_histogram_bucket *right = &((const struct dps_parted_bucket *)b)->bucket;
    return DPS_COMPARE(left->max, right->max) ?: DPS_COMPARE(left->min, right->min);
}

void dps_distribution_finish(struct dps_distribution *distribution)
{
    dps_array_sort(&distribution->buckets, compare_bounds);
    size_t n = 0;
    DPS_EACH (next, &distribution->buckets) {
        if (!n || compare_bounds(&distribution->buckets.at[n - 1], next)) {
            distribution->buckets.at[n++] = *next;
            continue;
        }
        struct dps_parted_bucket *same = &distribution->buckets.at[n - 1];
        dps_total_add(&same->bucket.count, next->bucket.count);
        for (size_t part = 0; part < DPS_RUN_PARTS; part++)
            dps_total_add(&same->parts.in[part], next->parts.in[part]);
    }
    distribution->buckets.n = n;
}

/* The bucket of the quantile at 'share', and the quantile's place in it, from 1. */
static const struct dps_parted_bucket *locate(const struct dps_distribution *distribution,
                                              double share, double *rank)
{
    *rank = dps_quantile_rank(share, distribution->count);
    const struct dps_parted_bucket *at = distribution->buckets.at;
    for (; at < distribution->buckets.at + distribution->buckets.n - 1; at++) {
        if (*rank <= (double)at->bucket.count)
            break;
        *rank -= (double)at->bucket.count;
    }
    return at;
}

static const struct dps_histogram_bucket *bucket_at(const struct dps_distribution *distribution,
                                                    double share)
{
    double rank;
    return &locate(distribution, share, &rank)->bucket;
}

double dps_distribution_quantile(const struct dps_distribution *distribution, double share)
{
    double rank;
    const struct dps_parted_bucket *found = locate(distribution, share, &rank);
    return dps_bucket_value(&found->bucket, rank);
}

uint64_t dps_quantile_min_count(double share)
{
    return DPS_MAX((uint64_t)lround(1 / (1 - share)), MIN_COUNT);
}

/* How many independent values the run is worth for this quantile (Kish's effective sample size).
 * If all the values beyond it came in one burst, they count as about one. */
static double effective_count(const struct dps_distribution *distribution, double share)
{
    double rank, count = (double)distribution->count;
    const struct dps_parted_bucket *found = locate(distribution, share, &rank);
    double below = dps_quantile_rank(share, distribution->count) / count;
    double squares = 0, n_parts = 0;
    for (size_t part = 0; part < DPS_RUN_PARTS; part++) {
        double all = 0;
        double lower = (double)found->parts.in[part] * rank / (double)found->bucket.count;
        DPS_EACH (each, &distribution->buckets) {
            all += (double)each->parts.in[part];
            lower += each < found ? (double)each->parts.in[part] : 0;
        }
        squares += pow(lower - below * all, 2);
        n_parts += all > 0;
    }
    double variance = n_parts > 1 ? squares * n_parts / (n_parts - 1) / (count * count) : 0;
    return variance > 0 ? fmin(count, share * (1 - share) / variance) : count;
}

/* The number of standard deviations that a normal variable exceeds by the chance 'risk'. */
static double normal_quantile(double risk)
{
    double low = 0, high = 10;
    for (int i = 0; i < 30; i++) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) > risk ? &low : &high) = middle;
    }
    return high;
}

/* The error of one quantile, if the true one is between those at the shares 'low' and 'high'. */
static struct dps_quantile_error error_between(const struct dps_distribution *distribution,
                                               double share, double low, double high)
{
    double value = dps_distribution_quantile(distribution, share);
    return (struct dps_quantile_error){ value - (double)bucket_at(distribution, low)->min,
                                        (double)bucket_at(distribution, high)->max - value };
}

/* If even the sums agree to the last digit, these are the same values, and no estimates of others.
 */
static bool are_identical(const struct dps_distribution *a, const struct dps_distribution *b)
{
    bool is_same = a->sum == b->sum && a->buckets.n == b->buckets.n;
    for (size_t i = 0; i < a->buckets.n && is_same; i++)
        is_same = !compare_bounds(&a->buckets.at[i], &b->buckets.at[i]) &&
                  a->buckets.at[i].bucket.count == b->buckets.at[i].bucket.count;
    return is_same;
}

/* The error of the difference, if each true quantile is between those at 'low' and 'high'. */
static struct dps_quantile_error error_of_difference(const struct dps_distribution *a,
                                                     const struct dps_distribution *b, double share,
                                                     double low, double high)
{
    if (are_identical(a, b))
        return (struct dps_quantile_error){ 0 };
    struct dps_quantile_error of_a = error_between(a, share, low, high);
    struct dps_quantile_error of_b = error_between(b, share, low, high);
    return (struct dps_quantile_error){ of_b.below + of_a.above, of_b.above + of_a.below };
}

struct dps_quantile_error dps_quantile_rounding(const struct dps_distribution *a,
                                                const struct dps_distribution *b, double share)
{
    return error_of_difference(a, b, share, share, share);
}

/* Wilson's interval for the share of values below the quantile gives one for the quantile
 * (Woodruff).  Both runs get the wider one: the shorter run cannot have seen as far into the tail,
 * and would otherwise look the faster. */
struct dps_quantile_error dps_quantile_margins(const struct dps_distribution *a,
                                               const struct dps_distribution *b, double share,
                                               double risk)
{
    if (DPS_MIN(a->count, b->count) < dps_quantile_min_count(share))
        return (struct dps_quantile_error){ NAN, NAN };
    double n = fmin(effective_count(a, share), effective_count(b, share));
    double pull = pow(normal_quantile(risk), 2) / n;
    double middle = (share + pull / 2) / (1 + pull);
    double half = sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
    return error_of_difference(a, b, share, middle - half, middle + half);
}
