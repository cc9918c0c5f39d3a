#include "view/chart/polyline.h"

#include <string.h>

/* Far within a float, so that the arithmetic of axes stays finite. */
#define LARGEST 1e30

static float narrow(double value)
{
    return (float)DPS_CLAMP(value, -LARGEST, LARGEST);
}

static void absorb(struct dps_chart_point *point, const struct dps_chart_point *next)
{
    point->end_ns = next->end_ns;
    if (dps_chart_point_is_gap(next))
        return;
    double weight = (double)point->weight + next->weight;
    point->mean =
        narrow(((double)point->mean * point->weight + (double)next->mean * next->weight) / weight);
    point->low = DPS_MIN(point->low, next->low);
    point->high = DPS_MAX(point->high, next->high);
    point->weight = narrow(weight);
}

static void merge_points(struct dps_polyline *line, bool over_gaps)
{
    struct dps_chart_point *at = line->points.at;
    size_t peak = 1;
    while (peak < line->points.n && at[peak].high != narrow(line->peak))
        peak++;

    size_t last = 1;
    for (size_t i = 2; i < line->points.n; i++) {
        bool apart = i == peak || i == peak + 1 || dps_chart_point_is_gap(&at[last]) ||
                     (dps_chart_point_is_gap(&at[i]) && !over_gaps);
        if (apart || at[i].end_ns - at[last - 1].end_ns > line->grain_ns)
            at[++last] = at[i];
        else
            absorb(&at[last], &at[i]);
    }
    line->points.n = last + 1;
}

/* Gaps stay, however short, unless there are so many that they would crowd out the values. */
static void thin(struct dps_polyline *line, size_t limit)
{
    if (line->points.n <= limit)
        return;
    size_t n_gaps = 0;
    DPS_EACH (point, &line->points)
        n_gaps += dps_chart_point_is_gap(point);

    int64_t span_ns = line->points.at[line->points.n - 1].end_ns - line->points.at[0].end_ns;
    line->grain_ns = DPS_MAX(line->grain_ns, span_ns / (int64_t)limit);
    for (;;) {
        merge_points(line, n_gaps > limit / 4);
        if (line->points.n <= limit || line->grain_ns > span_ns)
            return;
        line->grain_ns += line->grain_ns / 4 + 1;
    }
}

static bool is_flat_at(const struct dps_chart_point *point, float value)
{
    return point->low == value && point->high == value;
}

static void push(struct dps_polyline *line, struct dps_chart_point point)
{
    /* The first point of a level stretch stays, for it tells when that level was reached. */
    size_t n = line->points.n;
    bool was_level = line->last_low == point.low;
    line->last_low = point.low;
    if (n > 2 && was_level && is_flat_at(&point, point.low) &&
        is_flat_at(&line->points.at[n - 1], point.low) &&
        is_flat_at(&line->points.at[n - 2], point.low)) {
        absorb(&line->points.at[n - 1], &point);
        return;
    }
    if (n >= line->limit)
        thin(line, (size_t)line->limit * 3 / 4);
    if (line->points.cap > 2 * (size_t)line->limit && line->points.n < line->limit) {
        struct dps_chart_point *fewer = realloc(line->points.at, line->limit * sizeof *fewer);
        line->points.at = fewer ?: line->points.at;
        line->points.cap = line->limit;
    }
    line->out_of_memory |= !dps_array_push(&line->points, point);
}

void dps_polyline_finish(struct dps_polyline *line)
{
    if (line->weight != 0)
        push(line, (struct dps_chart_point){ line->end_ns, narrow(line->amount / line->weight),
                                             narrow(line->low), narrow(line->high),
                                             narrow(DPS_MAX(line->weight, 1 / LARGEST)) });
    line->weight = 0;
}

void dps_polyline_begin_point(struct dps_polyline *line, int64_t start_ns, int64_t end_ns,
                              double amount, double weight)
{
    dps_polyline_finish(line);
    double value = amount / weight;
    bool is_first = !line->points.n;
    if (is_first || start_ns > line->end_ns)
        push(line, (struct dps_chart_point){ start_ns, NAN, NAN, NAN, 0 });
    line->start_ns = start_ns;
    line->end_ns = end_ns;
    line->amount = amount;
    line->weight = weight;
    line->low = line->high = value;
    if (is_first || value > line->peak) {
        line->peak = line->only_rises ? INFINITY : value;
        dps_polyline_finish(line);
    }
}

bool dps_polyline_copy(const struct dps_polyline *line, size_t limit, struct dps_polyline *copy)
{
    *copy = (struct dps_polyline){ .peak = line->peak };
    if (!dps_array_reserve(&copy->points, line->points.n + 1))
        return false;
    if (line->points.n)
        memcpy(copy->points.at, line->points.at, line->points.n * sizeof *line->points.at);
    copy->points.n = line->points.n;
    thin(copy, limit);
    return true;
}

const struct dps_chart_point *dps_polyline_at(const struct dps_polyline *line, int64_t time_ns)
{
    size_t low = 0;
    size_t high = line->points.n;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (line->points.at[middle].end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < line->points.n && !dps_chart_point_is_gap(&line->points.at[low])
               ? &line->points.at[low]
               : NULL;
}

void dps_polyline_free(struct dps_polyline *line)
{
    dps_array_free(&line->points);
}
