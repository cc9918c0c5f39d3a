/* Draws the panels of a figure. */
#pragma once

#include "view/chart/draw/axis.h"
#include "view/chart/figure.h"

/* The height of a panel, including its title, axes and legend. */
double dps_panel_height(const struct dps_figure_panel *panel);

/* False if memory ran out. */
bool dps_panel_draw(cairo_t *cr, const struct dps_run *run, const struct dps_figure_panel *panel,
                    struct dps_box box);

/* time.c: the part of dps_panel_draw() for DPS_PANEL_TIME.  'box' is the area between the axes. */
bool dps_panel_draw_time(cairo_t *cr, const struct dps_run *run,
                         const struct dps_figure_panel *panel, struct dps_box box);
double dps_panel_legend_height(const struct dps_figure_panel *panel);

/* path.c: dps_panel_height() and dps_panel_draw() for DPS_PANEL_PATH. */
double dps_panel_path_height(const struct dps_figure_panel *panel);
bool dps_panel_draw_path(cairo_t *cr, const struct dps_figure_panel *panel, struct dps_box box);
