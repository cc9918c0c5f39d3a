/* One quantity over time, in a bounded number of points.  Neighbours merge as it grows, and keep
 * their lowest and highest value; the highest of all also keeps its exact time. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "base/array.h"

/* A point lasts from the end of the point before.  The first point of a line is a gap. */
struct dps_chart_point {
    int64_t end_ns;
    float mean; /* NaN in a gap. */
    float low, high;
    float weight; /* What the mean is over: seconds, samples, or the divisor of a ratio. */
};

/* All zeros, but for 'limit' and 'only_rises', is an empty line. */
struct dps_polyline {
    /* The point that is being gathered, if its weight is not 0. */
    int64_t start_ns, end_ns;
    double amount, weight, low, high;

    int64_t grain_ns; /* No point is made longer than this, unless it is flat. */
    double peak;
    DPS_ARRAY(struct dps_chart_point) points;
    float last_low;  /* A copy from the last point, which is seldom in the cache. */
    uint32_t limit;  /* At least 16. */
    bool only_rises; /* Then it has no peak worth keeping apart. */
    bool out_of_memory;
};

void dps_polyline_begin_point(struct dps_polyline *line, int64_t start_ns, int64_t end_ns,
                              double amount, double weight);

/* Adds the value 'amount' / 'weight'.  Time that was left out since the last one is a gap. */
static inline void dps_polyline_add(struct dps_polyline *line, int64_t start_ns, int64_t end_ns,
                                    double amount, double weight)
{
    double value = amount / weight;
    if (start_ns != line->end_ns || end_ns - line->start_ns > line->grain_ns ||
        value > line->peak || line->weight == 0) {
        dps_polyline_begin_point(line, start_ns, end_ns, amount, weight);
        return;
    }
    line->end_ns = end_ns;
    line->amount += amount;
    line->weight += weight;
    line->low = DPS_MIN(value, line->low);
    line->high = DPS_MAX(value, line->high);
}

/* Makes 'points' complete. */
void dps_polyline_finish(struct dps_polyline *line);

/* Makes a copy of a finished line with no more than 'limit' points. */
bool dps_polyline_copy(const struct dps_polyline *line, size_t limit, struct dps_polyline *copy);

/* The point of a finished line that covers 'time_ns', or NULL if none does, or a gap. */
const struct dps_chart_point *dps_polyline_at(const struct dps_polyline *line, int64_t time_ns);

void dps_polyline_free(struct dps_polyline *line);

static inline bool dps_chart_point_is_gap(const struct dps_chart_point *point)
{
    return isnan(point->mean);
}
