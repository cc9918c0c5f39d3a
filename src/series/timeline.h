/* How some totals grew over time, so that their increase in any range of time can be asked for
 * afterwards.  Memory is bounded: when it is used up, all lines keep fewer points. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct dps_point {
    int64_t time_ns;
    double total;
};

struct dps_line {
    DPS_ARRAY(struct dps_point) points;
    double total;
};

/* All zeros is empty. */
struct dps_timeline {
    DPS_ARRAY(struct dps_line *) lines;
    size_t n_points, limit;
    int64_t step_ns; /* 0 while every point is kept; else points are about this far apart. */
    bool failed;     /* Memory ran out. */

    /* Keeps every point, whatever memory that takes.  An increase that overlaps earlier ones is
     * merged with them, so that bounds always hold. */
    bool is_exact;
};

/* Adds an increase to '*line', which is made if it is NULL and belongs to the timeline. */
void dps_timeline_add(struct dps_timeline *timeline, struct dps_line **line, int64_t from_ns,
                      int64_t to_ns, double increase);

void dps_timeline_free(struct dps_timeline *timeline);

struct dps_time_range {
    int64_t from_ns, to_ns;
};

/* Nobody knows when between two points a total rose, so its increase in a range has bounds. */
struct dps_amount {
    double least;    /* What it rose by between points that lie within the range. */
    double most;     /* What it rose by between the points around the range. */
    double estimate; /* What it rose by if it did so evenly from point to point. */
};

/* The increase within 'ranges', which are in order and do not overlap.  It is 0 for a NULL line. */
struct dps_amount dps_line_during(const struct dps_line *line, const struct dps_time_range *ranges,
                                  size_t n_ranges);

/* The estimate and the two bounds for one range. */
double dps_line_between(const struct dps_line *line, int64_t from_ns, int64_t to_ns);
double dps_line_least(const struct dps_line *line, int64_t from_ns, int64_t to_ns);
double dps_line_most(const struct dps_line *line, int64_t from_ns, int64_t to_ns);

typedef double dps_line_measure(const struct dps_line *line, int64_t from_ns, int64_t to_ns);

static inline double dps_line_total(const struct dps_line *line)
{
    return line ? line->total : 0;
}
