/* Draws the panels of a figure. */
#pragma once

#include "view/chart/draw/axis.h"
#include "view/chart/figure.h"

/* With its title, axes and legend. */
double dps_panel_height(const struct dps_figure_panel *panel);

/* False if memory ran out. */
bool dps_panel_draw(cairo_t *cr, const struct dps_run *run, const struct dps_figure_panel *panel,
                    struct dps_box box);

/* Its part for panels of time.  'box' is for what lies between the axes. */
bool dps_panel_draw_time(cairo_t *cr, const struct dps_run *run,
                         const struct dps_figure_panel *panel, struct dps_box box);
double dps_panel_legend_height(const struct dps_figure_panel *panel);
