#include "view/chart/budget.h"

#define FINE_POINTS 4096U
#define MAX_COARSENESS 8
#define TABLE_BUDGET 120000
#define N_LEADERS 12
#define N_PEAK_LEADERS 4
#define REVIEW_AFTER 50000

unsigned dps_budget_limit(const struct dps_plot_budget *budget)
{
    return FINE_POINTS >> budget->coarseness;
}

struct leaders {
    struct dps_polyline *lines[N_LEADERS];
    double figures[N_LEADERS];
};

static void compete(struct leaders *leaders, struct dps_polyline *line, double figure)
{
    size_t place = N_LEADERS;
    for (; place && figure > leaders->figures[place - 1]; place--) {
        if (place < N_LEADERS) {
            leaders->lines[place] = leaders->lines[place - 1];
            leaders->figures[place] = leaders->figures[place - 1];
        }
    }
    if (place < N_LEADERS) {
        leaders->lines[place] = line;
        leaders->figures[place] = figure;
    }
}

static void favor(const struct leaders *leaders, size_t n)
{
    for (size_t i = 0; i < n && leaders->lines[i]; i++) {
        struct dps_polyline *line = leaders->lines[i];
        line->limit = FINE_POINTS;
        if (line->points.n < FINE_POINTS / 2)
            line->grain_ns /= 2;
    }
}

static void review(struct dps_plot_budget *budget, const struct dps_intervals *rows,
                   const dps_measures *measures)
{
    size_t n_points = 0;
    size_t longest = 0;
    for (size_t i = 0; i < measures->n; i++) {
        struct leaders by_score = { 0 };
        struct leaders by_peak = { 0 };
        DPS_EACH (state, &rows->states) {
            struct dps_plot_track *track = ((struct dps_plot_row *)*state)->tracks;
            if (!track)
                continue;
            track += i;
            track->line.limit = dps_budget_limit(budget);
            size_t n = DPS_MIN(track->line.points.n, track->line.limit);
            n_points += n;
            longest = DPS_MAX(longest, n);
            bool is_total = (*state)->row->flags & DPS_ROW_TOTAL;
            compete(&by_score, &track->line,
                    is_total ? INFINITY : dps_plot_track_score(track, &measures->at[i]));
            compete(&by_peak, &track->line, track->line.peak);
        }
        favor(&by_score, N_LEADERS);
        favor(&by_peak, N_PEAK_LEADERS);
    }
    while (n_points > TABLE_BUDGET && budget->coarseness < MAX_COARSENESS &&
           dps_budget_limit(budget) >= longest)
        budget->coarseness++;
    budget->n_unreviewed = 0;
}

void dps_budget_spend(struct dps_plot_budget *budget, const struct dps_intervals *rows,
                      const dps_measures *measures)
{
    budget->n_unreviewed += rows->states.n * measures->n;
    if (budget->n_unreviewed >= REVIEW_AFTER)
        review(budget, rows, measures);
}
