/* The latencies of a path on a logarithmic axis, as the page and the plots draw them. */
#pragma once

#include "analysis/follow/paths.h"

#define DPS_BINS_PER_DECADE 12

/* Enough for all times that 64 bits hold. */
#define DPS_MAX_LATENCY_BINS (20 * DPS_BINS_PER_DECADE)

/* It runs from one power of ten nanoseconds to a higher one. */
struct dps_log_axis {
    int first, last;
};

/* An axis for all that was timed on the first 'n' paths, so that they can be compared by eye. */
struct dps_log_axis dps_log_axis_of_paths(const struct dps_paths *paths, size_t n);

/* Where a time is on the axis, from 0 to 1. */
double dps_log_axis_place(struct dps_log_axis axis, double ns);

/* The label of a power of ten, such as "10 ms"; empty if a long axis has no room for it. */
struct dps_human dps_log_axis_label(struct dps_log_axis axis, int power);

/* A histogram in bins that are equally wide on the axis.  Their heights run from 0 to 1, and one
 * that is not empty is high enough to be seen. */
struct dps_latency_bins {
    double heights[DPS_MAX_LATENCY_BINS];
    size_t n;
};

void dps_latency_bins_fill(struct dps_latency_bins *bins, struct dps_log_axis axis,
                           const struct dps_histogram *histogram);
