/* The small accumulators that the analyses share.  Each starts as zeros. */
#pragma once

#include "series/sketch.h"
#include "series/watch.h"

/* NaN unless 'whole' is positive. */
double dps_ratio(double part, double whole);

/* What is not positive and finite comes back as it is. */
double dps_square_root(double square);

struct dps_moments {
    double n, mean, squares, min, max;
};

void dps_moments_add(struct dps_moments *moments, double value);

/* The standard deviation with n - 'lost' degrees of freedom; NaN if there are none. */
double dps_moments_deviation(const struct dps_moments *moments, int lost);

static inline double dps_moments_known(const struct dps_moments *moments, double figure)
{
    return moments->n > 0 ? figure : __builtin_nan("");
}

/* Moments and percentiles. */
struct dps_spread {
    struct dps_moments moments;
    struct dps_sketch sketch;
    double quantiles[3]; /* p50, p95 and p99, once it is finished. */
};

bool dps_spread_add(struct dps_spread *spread, double value);
void dps_spread_finish(struct dps_spread *spread);

struct dps_pairs {
    struct dps_moments x, y;
    double products;
};

void dps_pairs_add(struct dps_pairs *pairs, double x, double y);

/* Pearson's r; NaN if either side is constant. */
double dps_pairs_correlation(const struct dps_pairs *pairs);

#define DPS_N_SUMS 5

/* Sums over a time, which need not be in one piece. */
struct dps_interval_sums {
    int64_t start_ns, end_ns;
    double ns; /* How much of that time it covers. */
    double sums[DPS_N_SUMS];
};

void dps_interval_sums_extend(struct dps_interval_sums *when, const struct dps_interval_sums *more);

/* Cuts a row's moves into windows of a second, over which /proc/stat's steps of 10 ms are 1%.  As
 * for a series' statistics, a remainder at the end joins the last window. */
struct dps_windows {
    struct dps_interval_sums full, filling;
};

/* These return whether they have put a window into 'done'.  Under half a second makes none. */
bool dps_windows_add(struct dps_windows *windows, const struct dps_move *move,
                     const double sums[DPS_N_SUMS], struct dps_interval_sums *done);
bool dps_windows_finish(struct dps_windows *windows, struct dps_interval_sums *done);

/* Finds the seconds in which a count was high, both by itself and as a part of another. */
struct dps_burst {
    struct dps_interval_sums open, held,
        all; /* This second; the high ones; all in which it rose. */
    double peak_rate;
};

enum {
    DPS_PART,
    DPS_WHOLE,
};

struct dps_burst_rule {
    double min_rate, min_share;
};

/* Several rows may add to one spell. */
void dps_burst_add(struct dps_burst *burst, const struct dps_burst_rule *rule,
                   const struct dps_move *move, double part, double whole);
void dps_burst_finish(struct dps_burst *burst, const struct dps_burst_rule *rule);

#define DPS_GROWTH_SLOTS 32

/* Tells a level that keeps growing from one that has taken a step, or that comes and goes. */
struct dps_growth {
    int64_t start_ns, end_ns, slot_ns;
    double first, peak;
    float lows[DPS_GROWTH_SLOTS]; /* 0 without a reading. */
};

void dps_growth_add(struct dps_growth *growth, int64_t time_ns, double level);

/* How much the lowest level has risen from the first quarter of the time to the last, if each
 * quarter took part in that; else 0. */
double dps_growth_steady(const struct dps_growth *growth);

/* The best few of a stream of plain structures that begin with a double, the highest first. */
#define DPS_BEST(type, most) \
    struct {                 \
        type at[most];       \
        size_t n;            \
    }
#define dps_best_offer(best, item) \
    dps_best_insert((best)->at, &(best)->n, DPS_COUNT((best)->at), sizeof *(best)->at, item)

void dps_best_insert(void *items, size_t *n, size_t most, size_t size, const void *item);
