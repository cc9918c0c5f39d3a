#include "analysis/overlap.h"

#include "base/clock.h"

/* A source's reading takes time, and some drivers bring their link counters up to date late. */
#define SLACK_NS DPS_SECOND

double dps_line_subtract(struct dps_line *whole, const struct dps_line *part, double most)
{
    if (!whole || !part || most <= 0)
        return 0;

    /* The two are read at different instants.  So each step of 'whole' takes what 'part' counted
     * around that time and no earlier step has taken; 'used' is how far into 'part' that reaches.
     */
    double used = 0, before = 0, left = 0;
    for (size_t i = 1; i < whole->points.n; i++) {
        struct dps_point *point = &whole->points.at[i];
        used = DPS_MAX(used, dps_line_least(part, 0, point[-1].time_ns - SLACK_NS));
        double step = point->total - before;
        double taken = DPS_MIN(step, dps_line_most(part, 0, point->time_ns + SLACK_NS) - used);
        taken = DPS_MIN(taken, most - (before - left));
        used += taken;
        left += step - taken;
        before = point->total;
        point->total = left;
    }
    double all_taken = whole->total - left;
    whole->total = left;
    return all_taken;
}
