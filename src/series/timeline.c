#include "series/timeline.h"

#include "base/clock.h"

#define MAX_POINTS ((size_t)1 << 19)
#define FIRST_STEP_NS (INT64_C(1) << 24) /* Steps are powers of two. */

/* Thinning keeps the first point of a line, and the last point of each step. */
static bool same_step(const struct dps_timeline *timeline, int64_t a_ns, int64_t b_ns)
{
    return (uint64_t)(a_ns ^ b_ns) < (uint64_t)timeline->step_ns;
}

static void thin_line(struct dps_timeline *timeline, struct dps_line *line)
{
    struct dps_point *points = line->points.at;
    size_t kept = 0;
    for (size_t i = 0; i < line->points.n; i++) {
        kept -= kept > 1 && same_step(timeline, points[kept - 1].time_ns, points[i].time_ns);
        points[kept++] = points[i];
    }
    timeline->n_points -= line->points.n - kept;
    line->points.n = kept;
    points = kept ? realloc(points, kept * sizeof *points) : NULL;
    if (points) {
        line->points.at = points;
        line->points.cap = kept;
    }
}

static void thin(struct dps_timeline *timeline)
{
    /* Thinning leaves every line a few points, so the limit grows with the number of lines. */
    timeline->limit = MAX_POINTS + 8 * timeline->lines.n;
    while (timeline->n_points > timeline->limit / 4 * 3 && timeline->step_ns < DPS_TIME_MAX) {
        timeline->step_ns = timeline->step_ns ? 2 * timeline->step_ns : FIRST_STEP_NS;
        DPS_EACH (line, &timeline->lines)
            thin_line(timeline, *line);
    }
}

static void put_point(struct dps_timeline *timeline, struct dps_line *line, int64_t time_ns)
{
    struct dps_point point = { time_ns, line->total };
    size_t n = line->points.n;
    struct dps_point *last = n > 1 ? &line->points.at[n - 1] : NULL;
    if (last && time_ns <= last->time_ns)
        last->total = line->total;
    else if (last && same_step(timeline, last->time_ns, time_ns))
        *last = point;
    else if (dps_array_push(&line->points, point)) /* NOLINT(clang-analyzer-core.NullDereference) */
        timeline->n_points++;
    else
        timeline->failed = true;
}

void dps_timeline_add(struct dps_timeline *timeline, struct dps_line **linep, int64_t from_ns,
                      int64_t to_ns, double increase)
{
    if (!*linep && dps_array_reserve(&timeline->lines, timeline->lines.n + 1) &&
        (*linep = calloc(1, sizeof **linep)))
        timeline->lines.at[timeline->lines.n++] = *linep;
    struct dps_line *line = *linep;
    timeline->failed |= !line;
    if (!line || increase == 0)
        return;

    if (!line->points.at || line->points.at[line->points.n - 1].time_ns < from_ns)
        put_point(timeline, line, DPS_MIN(from_ns, to_ns - 1));
    for (; timeline->is_exact && line->points.n > 1 &&
           line->points.at[line->points.n - 1].time_ns > from_ns;
         line->points.n--)
        timeline->n_points--;
    line->total += increase;
    put_point(timeline, line, to_ns);
    if (!timeline->is_exact && timeline->n_points > DPS_MAX(timeline->limit, MAX_POINTS))
        thin(timeline);
}

void dps_timeline_free(struct dps_timeline *timeline)
{
    DPS_EACH (line, &timeline->lines) {
        dps_array_free(&(*line)->points);
        free(*line);
    }
    dps_array_free(&timeline->lines);
}

/* A line's total at 'time_ns', and its bounds.  '*n_passed' is a number of points that are known
 * not to lie after that time, and becomes the number of all that do not. */
static inline struct dps_amount total_at(const struct dps_line *line, int64_t time_ns,
                                         size_t *n_passed)
{
    const struct dps_point *points = line->points.at;
    size_t low = *n_passed;
    for (size_t high = line->points.n; low < high && points[low].time_ns <= time_ns;) {
        size_t middle = (low + high) / 2;
        if (points[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    *n_passed = low;
    double total = low ? points[low - 1].total : 0;
    if (low == 0 || low == line->points.n || points[low - 1].time_ns == time_ns)
        return (struct dps_amount){ .least = total, .most = total, .estimate = total };
    struct dps_point before = points[low - 1], after = points[low];
    double share = (double)(time_ns - before.time_ns) / (double)(after.time_ns - before.time_ns);
    return (struct dps_amount){ .least = total,
                                .most = after.total,
                                .estimate = total + share * (after.total - total) };
}

struct dps_amount dps_line_during(const struct dps_line *line, const struct dps_time_range *ranges,
                                  size_t n_ranges)
{
    struct dps_amount amount = { 0 };
    double touched = 0; /* The total up to which earlier ranges have added to 'most'. */
    for (size_t i = 0, n_passed = 0; line && i < n_ranges; i++) {
        struct dps_amount from = total_at(line, ranges[i].from_ns, &n_passed);
        struct dps_amount to = total_at(line, ranges[i].to_ns, &n_passed);
        amount.least += DPS_MAX(to.least - from.most, 0);
        amount.most += to.most - DPS_MAX(from.least, touched);
        amount.estimate += to.estimate - from.estimate;
        touched = to.most;
    }
    return amount;
}

double dps_line_between(const struct dps_line *line, int64_t from_ns, int64_t to_ns)
{
    return dps_line_during(line, &(struct dps_time_range){ from_ns, to_ns }, 1).estimate;
}

double dps_line_least(const struct dps_line *line, int64_t from_ns, int64_t to_ns)
{
    return dps_line_during(line, &(struct dps_time_range){ from_ns, to_ns }, 1).least;
}

double dps_line_most(const struct dps_line *line, int64_t from_ns, int64_t to_ns)
{
    return dps_line_during(line, &(struct dps_time_range){ from_ns, to_ns }, 1).most;
}
