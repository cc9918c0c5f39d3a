/* A chart: one measure of the few rows of a table that matter most.  The page and the plots draw
 * the same charts. */
#pragma once

#include "metric/row.h"
#include "view/chart/measure.h"
#include "view/chart/polyline.h"

/* As many as there are colours that can be told apart. */
#define DPS_CHART_CURVES 8
#define DPS_HISTOGRAM_BINS 50

struct dps_plot_curve {
    struct dps_row *row;
    char *name;
    struct dps_polyline line;
    double amount, weight; /* Of all that was measured, also across gaps. */
    double score;          /* What ranks it. */
    unsigned color;        /* Below DPS_CHART_CURVES. */

    /* For a share of a row that is a total: the seconds spent in each fiftieth.  Else NULL. */
    double *histogram;
};

typedef DPS_ARRAY(struct dps_plot_curve) dps_plot_curves;

struct dps_chart {
    const struct dps_table *table;
    struct dps_measure measure;
    char *event; /* The first label of its rows if the table is scaled, else NULL. */
    uint64_t n_rows, n_active;
    bool is_estimate;

    /* After dps_chart_finish(): the highest by score, in order, then some with high peaks. */
    dps_plot_curves curves;
    size_t n_by_score;
    dps_plot_curves runners_up; /* Those that follow by score, without their points. */
    char *title;
    char note[160]; /* What was left out or estimated; may be empty. */
};

/* Takes over 'curve', even if it returns false for lack of memory. */
bool dps_chart_offer(struct dps_chart *chart, struct dps_plot_curve *curve);

/* Chooses and names the curves.  False if memory ran out. */
bool dps_chart_finish(struct dps_chart *chart);

/* Moves the curves of a finished chart to another, if both are of a table without labels and fit
 * on one axis.  False if it did not. */
bool dps_chart_join(struct dps_chart *chart, struct dps_chart *other);

void dps_chart_free(struct dps_chart *chart);
void dps_plot_curve_free(struct dps_plot_curve *curve);
