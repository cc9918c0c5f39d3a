/* The small accumulators that the analyses share.  Each starts as zeros. */
#pragma once

#include "base/map.h"
#include "series/watch.h"

/* NaN unless 'whole' is positive. */
double dps_ratio(double part, double whole);

/* A text with its terminator, as the key of a map.  dps_name_of() gives it back for its item. */
static inline struct dps_slice dps_name_key(const char *name)
{
    return (struct dps_slice){ name, strlen(name) + 1 };
}

#define dps_name_of(map, item) ((map)->keys.keys.at[(item) - (map)->at].at)

/* The mean and the variance of a stream, by Welford's method. */
struct dps_moments {
    double n, mean, min, max;
    double squares; /* The sum of the squared distances from the mean. */
};

void dps_moments_add(struct dps_moments *moments, double value);

/* The standard deviation with n - 'lost' degrees of freedom; NaN if there are none. */
double dps_moments_deviation(const struct dps_moments *moments, int lost);

/* The coefficient of variation. */
static inline double dps_moments_variation(const struct dps_moments *moments)
{
    return dps_ratio(dps_moments_deviation(moments, 0), moments->mean);
}

/* Returns 'figure', or NaN if no value has been added. */
static inline double dps_moments_known(const struct dps_moments *moments, double figure)
{
    return moments->n > 0 ? figure : __builtin_nan("");
}

/* Sums over some intervals, which may have gaps between them. */
struct dps_interval_sums {
    int64_t start_ns, end_ns;
    double ns; /* The length of the intervals, without the gaps. */
    double sums[DPS_WINDOW_SUMS];
};

void dps_interval_sums_extend(struct dps_interval_sums *sums, const struct dps_interval_sums *more);

/* A row's CPU time in windows of a second, over which /proc/stat's steps of 10 ms are 1%. */
typedef DPS_RATE_WINDOW(DPS_WINDOW_SUMS) dps_cpu_windows;

/* Each of these returns the window that is final now, or zeros.  The last window takes a copy, so
 * that the row can go on, and is none if it is shorter than half a second. */
struct dps_interval_sums dps_cpu_windows_add(dps_cpu_windows *windows,
                                             const struct dps_interval_sums *more,
                                             int64_t period_ns);
struct dps_interval_sums dps_cpu_windows_last(dps_cpu_windows windows);

/* Finds bursts: the seconds in which a count was high, both by itself and as a part of a whole. */
struct dps_burst {
    struct dps_interval_sums current; /* The second that is still filling. */
    struct dps_interval_sums bursts;  /* The finished seconds that were bursts. */
    struct dps_interval_sums active;  /* The finished seconds in which the count rose at all. */
    double peak_rate;
};

/* The indexes of a burst's two sums: the count that is judged, and the count that it is part of. */
enum {
    DPS_PART,
    DPS_WHOLE,
};

struct dps_burst_rule {
    double min_rate, min_share;
};

/* Several rows may add to one burst finder. */
void dps_burst_add(struct dps_burst *burst, const struct dps_burst_rule *rule,
                   const struct dps_move *move, double part, double whole);

/* Returns a copy in which the current second is finished, for judging. */
struct dps_burst dps_burst_closed(struct dps_burst burst, const struct dps_burst_rule *rule);

#define DPS_GROWTH_SLOTS 32

/* Tells a level that keeps growing from one that has taken a step, or that comes and goes. */
struct dps_growth {
    int64_t start_ns, end_ns, slot_ns;
    double first, peak;
    float lows[DPS_GROWTH_SLOTS]; /* The lowest level in each slot of time; 0 without a reading. */
};

void dps_growth_add(struct dps_growth *growth, int64_t time_ns, double level);

/* How much the lowest level has risen from the first quarter of the time to the last, if it rose
 * in every quarter; else 0. */
double dps_growth_steady(const struct dps_growth *growth);

/* The top N of a stream of plain structures, which are ranked by their first member, a double.  The
 * highest comes first, and of equals the earliest. */
#define DPS_BEST(type, most) \
    struct {                 \
        type at[most];       \
        size_t n;            \
    }
#define dps_best_offer(best, item) \
    dps_best_insert((best)->at, &(best)->n, DPS_COUNT((best)->at), sizeof *(best)->at, item)

void dps_best_insert(void *items, size_t *n, size_t most, size_t size, const void *item);
