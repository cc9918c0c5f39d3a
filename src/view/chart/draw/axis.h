/* Axes with round ticks, and the frame that two of them make. */
#pragma once

#include "view/chart/draw/pen.h"
#include "view/chart/measure.h"

struct dps_axis {
    double low, high;
    double step;        /* Ticks are at its multiples. */
    double unit;        /* What a label of 1 stands for. */
    const char *suffix; /* Follows the number in each label. */
    const char *title;
};

struct dps_axes {
    struct dps_box box;
    struct dps_axis x, y;
};

/* An axis that spans zero, 'low' and 'high', and ends at ticks. */
struct dps_axis dps_axis_of_values(enum dps_scale scale, double low, double high,
                                   const char *title);

/* An axis that begins 'skipped' seconds after the start of the run, and is 'seconds' long. */
struct dps_axis dps_axis_of_time(double skipped, double seconds);

static inline double dps_axes_x(const struct dps_axes *axes, double value)
{
    return axes->box.x + (value - axes->x.low) / (axes->x.high - axes->x.low) * axes->box.width;
}

static inline double dps_axes_y(const struct dps_axes *axes, double value)
{
    return axes->box.y + (axes->y.high - value) / (axes->y.high - axes->y.low) * axes->box.height;
}

/* These draw ticks, grid lines and the title, around the box. */
void dps_axes_draw_x(cairo_t *cr, const struct dps_axes *axes);
void dps_axes_draw_y(cairo_t *cr, const struct dps_axes *axes);

/* Draws the y axis as a second scale: at the right, and without a grid. */
void dps_axes_draw_right(cairo_t *cr, const struct dps_axes *axes);
