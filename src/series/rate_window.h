/* Gathers a counter's intervals into windows that are long enough to give a fair rate.
 *
 * Over a sliver of time, such as lies between the last tick and the final sample, one packet would
 * look like a flood.  So a full window is held back until the next has filled, and a remainder at
 * the end joins it.  All is inline, so that a caller pays only for the sums that it has. */
#pragma once

#include "series/intervals.h"

#define DPS_WINDOW_SUMS 5

/* An interval or a window: the 'ns' up to 'end_ns', and what was counted in them. */
struct dps_window {
    int64_t end_ns, ns;
    double sums[DPS_WINDOW_SUMS];
};

struct dps_window_times {
    int64_t end_ns, full_ns, filling_ns;
};

/* The type of a rate window that keeps the first 'n' sums.  All zeros is an empty one. */
#define DPS_RATE_WINDOW(n)             \
    struct {                           \
        struct dps_window_times times; \
        double full[n], filling[n];    \
    }

/* Adds the interval 'more'.  If that fills a window of 'least_ns', the window before is final: it
 * is then stored in 'done', and the result is true. */
#define dps_rate_window_add(window, more, least_ns, done)                                          \
    dps_window_add(&(window)->times, (window)->full, (window)->filling, DPS_COUNT((window)->full), \
                   more, least_ns, done)

/* Empties the window, at a gap, a reset or the end.  Returns whether 'done' has got a window that
 * tells a rate of 'metric'.  A remainder that has no full window to join counts only if 'is_all',
 * which says that the series has nothing else to show. */
#define dps_rate_window_close(window, metric, is_all, done)               \
    dps_window_close(&(window)->times, (window)->full, (window)->filling, \
                     DPS_COUNT((window)->full), metric, is_all, done)

/* The interval of a known counter, with its increase as the first sum. */
static inline struct dps_window dps_interval_window(const struct dps_interval *interval,
                                                    size_t metric)
{
    return (struct dps_window){ .end_ns = interval->to_ns,
                                .ns = interval->to_ns - dps_interval_start(interval, metric),
                                .sums = { (double)interval->increase[metric] } };
}

/* The least time that a rate of 'metric' should cover. */
static inline int64_t dps_rate_window_ns(const struct dps_metric *metric, int64_t period_ns)
{
    return DPS_MAX(metric->window_ns - period_ns / 2, period_ns / 2);
}

/* Whether a time that is shorter than the metric's window is still enough to say anything. */
static inline bool dps_rate_tells(const struct dps_metric *metric, int64_t covered_ns)
{
    return covered_ns > metric->window_ns / 20;
}

static inline bool dps_window_add(struct dps_window_times *times, double *full, double *filling,
                                  size_t n, const struct dps_window *more, int64_t least_ns,
                                  struct dps_window *done)
{
    int64_t filling_ns = times->filling_ns + more->ns;
    if (filling_ns < least_ns) {
        for (size_t i = 0; i < n; i++)
            filling[i] += more->sums[i];
        times->filling_ns = filling_ns;
        times->end_ns = more->end_ns;
        return false;
    }
    done->end_ns = times->end_ns - times->filling_ns;
    done->ns = times->full_ns;
    for (size_t i = 0; i < n; i++) {
        done->sums[i] = full[i];
        full[i] = filling[i] + more->sums[i];
        filling[i] = 0;
    }
    *times = (struct dps_window_times){ .end_ns = more->end_ns, .full_ns = filling_ns };
    return done->ns > 0;
}

static inline bool dps_window_close(struct dps_window_times *times, double *full, double *filling,
                                    size_t n, const struct dps_metric *metric, bool is_all,
                                    struct dps_window *done)
{
    bool counts = times->full_ns || is_all;
    done->end_ns = times->end_ns;
    done->ns = times->full_ns + times->filling_ns;
    for (size_t i = 0; i < n; i++) {
        done->sums[i] = full[i] + filling[i];
        full[i] = filling[i] = 0;
    }
    *times = (struct dps_window_times){ 0 };
    return counts && dps_rate_tells(metric, done->ns);
}
