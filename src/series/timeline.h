/* How some totals grew over time, so that their increase in any stretch can be asked for
 * afterwards. Memory is bounded: when it is used up, all lines keep fewer points. */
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
    struct dps_line *next;
};

/* All zeros is empty. */
struct dps_timeline {
    struct dps_line *lines;
    size_t n_points, limit;
    int64_t step_ns; /* 0 while every point is kept; else points are about this far apart. */
    bool failed;     /* Memory ran out. */
};

/* Adds an increase to '*line', which is made if it is NULL and belongs to the timeline. */
void dps_timeline_add(struct dps_timeline *timeline, struct dps_line **line, int64_t from_ns,
                      int64_t to_ns, double increase);

void dps_timeline_free(struct dps_timeline *timeline);

/* The increase between two times, taken to be even from point to point.  0 for NULL. */
double dps_line_between(const struct dps_line *line, int64_t from_ns, int64_t to_ns);

/* The bounds of that: what fell between points within the two times, and between those around. */
double dps_line_least(const struct dps_line *line, int64_t from_ns, int64_t to_ns);
double dps_line_most(const struct dps_line *line, int64_t from_ns, int64_t to_ns);

typedef double dps_line_measure(const struct dps_line *line, int64_t from_ns, int64_t to_ns);

static inline double dps_line_total(const struct dps_line *line)
{
    return line ? line->total : 0;
}
