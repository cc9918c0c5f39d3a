#include "view/chart/latency.h"

#include <math.h>

#define MIN_DECADES 2
#define MAX_LABELLED_DECADES 6

/* A tail is a hundredth of the packets, and is what people look for. */
#define MIN_HEIGHT 0.08

static double power_of(double ns)
{
    return log10(fmax(ns, 1));
}

struct dps_log_axis dps_log_axis_of_paths(const struct dps_paths *paths, size_t n)
{
    double low = INFINITY, high = 0;
    for (const struct dps_path *path = paths->list.at; n--; path++) {
        for (size_t i = 0; i <= path->hops.n; i++) {
            DPS_EACH (bucket, &dps_path_leg(path, i)->latency.histogram.buckets) {
                low = fmin(low, power_of((double)bucket->min));
                high = fmax(high, power_of((double)bucket->max));
            }
        }
    }
    int last = DPS_MAX((int)ceil(high), MIN_DECADES);
    return (struct dps_log_axis){ (int)fmin(low, last - MIN_DECADES), last };
}

double dps_log_axis_place(struct dps_log_axis axis, double ns)
{
    return DPS_CLAMP((power_of(ns) - axis.first) / (axis.last - axis.first), 0, 1);
}

struct dps_human dps_log_axis_label(struct dps_log_axis axis, int power)
{
    static const char *const units[] = { "ns", "us", "ms", "s" };
    if (axis.last - axis.first > MAX_LABELLED_DECADES && power % 3)
        return (struct dps_human){ "" };
    int unit = DPS_MIN(power / 3, 3);
    return dps_human_printf("%g %s", pow(10, power - 3 * unit), units[unit]);
}

/* A bucket that lies in several bins is shared among them. */
void dps_latency_bins_fill(struct dps_latency_bins *bins, struct dps_log_axis axis,
                           const struct dps_histogram *histogram)
{
    *bins =
        (struct dps_latency_bins){ .n = (size_t)(axis.last - axis.first) * DPS_BINS_PER_DECADE };
    double n = (double)bins->n, highest = 0;
    DPS_EACH (bucket, &histogram->buckets) {
        double from = n * dps_log_axis_place(axis, (double)bucket->min);
        double to = n * dps_log_axis_place(axis, (double)bucket->max);
        size_t first = (size_t)fmin(from, n - 1), last = (size_t)fmin(to, n - 1);
        for (size_t i = first; i <= last; i++) {
            double inside = fmin(to, (double)i + 1) - fmax(from, (double)i);
            bins->heights[i] += (double)bucket->count * (first == last ? 1 : inside / (to - from));
            highest = fmax(highest, bins->heights[i]);
        }
    }
    for (size_t i = 0; i < bins->n; i++) {
        if (bins->heights[i] > 0)
            bins->heights[i] = fmax(bins->heights[i] / highest, MIN_HEIGHT);
    }
}
