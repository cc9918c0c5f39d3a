/* The plots of a run: which there are, and what each of their panels shows.  The module "plots"
 * draws them. */
#pragma once

#include "base/module.h"
#include "view/chart/latency.h"
#include "view/chart/run.h"

enum dps_panel_kind {
    DPS_PANEL_EMPTY,     /* Says that its data was not recorded. */
    DPS_PANEL_TIME,      /* The chart, or only 'curve' of it. */
    DPS_PANEL_BARS,      /* The total of each of the chart's rows, or else its mean. */
    DPS_PANEL_HISTOGRAM, /* Of 'curve'. */
    DPS_PANEL_SCATTER,   /* 'other' against 'curve', at the same times. */
    DPS_PANEL_PATH,      /* The latency of each hop of 'path'. */
};

struct dps_figure_panel {
    enum dps_panel_kind kind;
    const char *title; /* NULL for the chart's. */
    const struct dps_chart *chart;
    const struct dps_plot_curve *curve;
    const struct dps_plot_curve *other; /* In a panel of time: the trend, or NULL. */
    const struct dps_path *path;        /* In place of a chart. */
    struct dps_log_axis axis;           /* With a path. */
};

struct dps_figure {
    const struct dps_run *run;
    char name[112]; /* For its files, without an ending.  Unique, and safe in a path. */
    const char *title;
    size_t n_columns;
    DPS_ARRAY(struct dps_figure_panel) panels;
};

typedef DPS_ARRAY(struct dps_figure) dps_figures;

/* Appends 'figure' with these panels, and a unique name made from 'name'.  A panel without a chart
 * or a path is empty.  False if memory ran out. */
bool dps_figures_append(dps_figures *figures, struct dps_figure figure, const char *name,
                        const struct dps_figure_panel *panels, size_t n_panels);

/* Appends a figure for each table, or for each event of a scaled table.  They borrow from 'run'. */
bool dps_figures_add_tables(dps_figures *figures, const struct dps_run *run);

/* Appends a figure of the busiest paths of followed packets, if there are any. */
bool dps_figures_add_paths(dps_figures *figures, const struct dps_run *run);

/* The chart with DPS_COLUMN_TREND, which is that of memory in use; or NULL. */
const struct dps_chart *dps_run_trend(const struct dps_run *run);

void dps_figures_free(dps_figures *figures);

enum dps_picture {
    DPS_PNG,
    DPS_PDF,
    DPS_SVG,
};

struct dps_plots_module {
    struct dps_module head;

    /* Appends a file's bytes to 'out'.  Threads may call it at the same time. */
    int (*render)(const struct dps_figure *figure, enum dps_picture format, struct dps_buf *out,
                  struct dps_error *err);

    /* Frees the fonts, after the last drawing. */
    void (*finish)(void);
};
