#include "series/timeline.h"

#include "base/clock.h"

#define MAX_POINTS ((size_t)1 << 19)
#define FIRST_STEP_NS (INT64_C(1) << 24) /* Steps are powers of two. */

/* The last point of each step stays, and the first of the line. */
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
    size_t n_lines = 0;
    for (const struct dps_line *line = timeline->lines; line; line = line->next)
        n_lines++;

    /* A line cannot do with less than its ends. */
    timeline->limit = MAX_POINTS + 8 * n_lines;
    while (timeline->n_points > timeline->limit / 4 * 3 && timeline->step_ns < DPS_TIME_MAX) {
        timeline->step_ns = timeline->step_ns ? 2 * timeline->step_ns : FIRST_STEP_NS;
        for (struct dps_line *line = timeline->lines; line; line = line->next)
            thin_line(timeline, line);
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
    if (!*linep && (*linep = calloc(1, sizeof **linep))) {
        (*linep)->next = timeline->lines;
        timeline->lines = *linep;
    }
    struct dps_line *line = *linep;
    timeline->failed |= !line;
    if (!line || increase == 0)
        return;

    if (!line->points.at || line->points.at[line->points.n - 1].time_ns < from_ns)
        put_point(timeline, line, DPS_MIN(from_ns, to_ns - 1));
    line->total += increase;
    put_point(timeline, line, to_ns);
    if (timeline->n_points > DPS_MAX(timeline->limit, MAX_POINTS))
        thin(timeline);
}

void dps_timeline_free(struct dps_timeline *timeline)
{
    while (timeline->lines) {
        struct dps_line *line = timeline->lines;
        timeline->lines = line->next;
        dps_array_free(&line->points);
        free(line);
    }
}

static size_t count_points_until(const struct dps_line *line, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = line->points.n; low < high;) {
        size_t middle = (low + high) / 2;
        if (line->points.at[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static double total_at(const struct dps_line *line, int64_t time_ns)
{
    size_t low = count_points_until(line, time_ns);
    if (low == 0 || low == line->points.n)
        return low ? line->total : 0;
    struct dps_point before = line->points.at[low - 1], after = line->points.at[low];
    double share = (double)(time_ns - before.time_ns) / (double)(after.time_ns - before.time_ns);
    return before.total + share * (after.total - before.total);
}

double dps_line_between(const struct dps_line *line, int64_t from_ns, int64_t to_ns)
{
    return line ? total_at(line, to_ns) - total_at(line, from_ns) : 0;
}

static double total_before(const struct dps_line *line, int64_t time_ns)
{
    size_t n = count_points_until(line, time_ns);
    return n ? line->points.at[n - 1].total : 0;
}

static double total_after(const struct dps_line *line, int64_t time_ns)
{
    size_t n = count_points_until(line, time_ns - 1);
    return n < line->points.n ? line->points.at[n].total : line->total;
}

double dps_line_least(const struct dps_line *line, int64_t from_ns, int64_t to_ns)
{
    return line ? DPS_MAX(total_before(line, to_ns) - total_after(line, from_ns), 0) : 0;
}

double dps_line_most(const struct dps_line *line, int64_t from_ns, int64_t to_ns)
{
    return line ? total_after(line, to_ns) - total_before(line, from_ns) : 0;
}
