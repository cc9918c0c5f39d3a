#include "view/chart/draw/axis.h"

#include <math.h>

#define MOST_STEPS 5
#define MOST_TIME_STEPS 8

static const struct notation {
    double first, base;
    const char *suffixes[8];
} notations[] = {
    [DPS_SCALE_COUNT] = { 1, 1000, { "", "k", "M", "G", "T", "P", "E" } },
    [DPS_SCALE_BYTES] = { 1, 1024, { " B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB" } },
    [DPS_SCALE_BITS] = { 1, 1000, { "", "k", "M", "G", "T", "P", "E" } },
    [DPS_SCALE_NS] = { 1, 1000, { " ns", " \xc2\xb5s", " ms", " s" } },
    [DPS_SCALE_SHARE] = { 0.01, 1, { "%" } },
};

/* Rounds up to 1, 2 or 5 times a power of ten.  The slack keeps 100.00001% from adding a step. */
static double round_up(double least)
{
    double power = pow(10, floor(log10(least)));
    double digit = least / power / 1.0001;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

struct dps_axis dps_axis_of_values(enum dps_scale scale, double low, double high, const char *title)
{
    const struct notation *notation = &notations[scale];
    low = fmin(low, 0);
    high = fmax(high, 0);
    if (high - low < 1e-30)
        high = notation->first;

    struct dps_axis axis = { .unit = notation->first, .title = title };
    const char *const *suffix = notation->suffixes;
    for (; suffix[1] && fmax(high, -low) >= axis.unit * notation->base; suffix++)
        axis.unit *= notation->base;
    axis.suffix = *suffix;
    axis.step = round_up((high - low) / axis.unit / MOST_STEPS) * axis.unit;
    axis.low = floor(low / axis.step) * axis.step;
    axis.high = ceil(high / axis.step - 0.001) * axis.step;
    return axis;
}

struct dps_axis dps_axis_of_time(double skipped, double seconds)
{
    struct dps_axis axis = { .low = skipped,
                             .high = skipped + seconds,
                             .unit = 1,
                             .suffix = "",
                             .title = "seconds since the start" };
    if (seconds > 5 * 3600) {
        axis.unit = 3600;
        axis.title = "hours since the start";
    } else if (seconds > 300) {
        axis.unit = 60;
        axis.title = "minutes since the start";
    }
    axis.step = round_up(seconds / axis.unit / MOST_TIME_STEPS) * axis.unit;
    return axis;
}

/* Gives the value and label of a tick.  False beyond the last tick. */
static bool tick_at(const struct dps_axis *axis, int index, double *value, struct dps_human *label)
{
    double steps = ceil(axis->low / axis->step - 0.001) + index;
    *value = steps * axis->step;
    *label = steps == 0 ? (struct dps_human){ "0" }
                        : dps_human_printf("%.10g%s", *value / axis->unit, axis->suffix);
    return *value <= axis->high + axis->step / 1000;
}

static void grid_line(cairo_t *cr, double value, double x0, double y0, double x1, double y1)
{
    cairo_set_line_width(cr, 0.7);
    dps_set_color(cr, value == 0 ? DPS_GREY : DPS_LIGHT_GREY, 1);
    dps_draw_line(cr, x0, y0, x1, y1);
}

void dps_axes_draw_x(cairo_t *cr, const struct dps_axes *axes)
{
    double bottom = axes->box.y + axes->box.height;
    double value;
    struct dps_human label;
    for (int i = 0; tick_at(&axes->x, i, &value, &label); i++) {
        double x = dps_axes_x(axes, value);
        grid_line(cr, value, x, axes->box.y, x, bottom + 3);
        dps_draw_text(cr, x, bottom + 12, DPS_FONT(10, DPS_DARK, .anchor = 0.5), label.text);
    }
    dps_draw_text(cr, axes->box.x + axes->box.width / 2, bottom + 27,
                  DPS_FONT(10, DPS_GREY, .anchor = 0.5, .max_width = axes->box.width),
                  axes->x.title);
}

static void draw_vertical_title(cairo_t *cr, const struct dps_axes *axes, double x)
{
    cairo_save(cr);
    cairo_translate(cr, x, axes->box.y + axes->box.height / 2);
    cairo_rotate(cr, -M_PI / 2);
    dps_draw_text(cr, 0, 0, DPS_FONT(10, DPS_GREY, .anchor = 0.5, .max_width = axes->box.height),
                  axes->y.title);
    cairo_restore(cr);
}

void dps_axes_draw_y(cairo_t *cr, const struct dps_axes *axes)
{
    double value;
    double widest = 0;
    struct dps_human label;
    for (int i = 0; tick_at(&axes->y, i, &value, &label); i++) {
        double y = dps_axes_y(axes, value);
        grid_line(cr, value, axes->box.x - 3, y, axes->box.x + axes->box.width, y);
        widest = fmax(widest, dps_draw_text(cr, axes->box.x - 6, y,
                                            DPS_FONT(10, DPS_DARK, .anchor = 1, .max_width = 50),
                                            label.text));
    }
    draw_vertical_title(cr, axes, axes->box.x - widest - 17);
}

void dps_axes_draw_right(cairo_t *cr, const struct dps_axes *axes)
{
    double right = axes->box.x + axes->box.width;
    double value;
    struct dps_human label;
    for (int i = 0; tick_at(&axes->y, i, &value, &label); i++)
        dps_draw_text(cr, right + 5, dps_axes_y(axes, value),
                      DPS_FONT(10, DPS_GREY, .max_width = 34), label.text);
    draw_vertical_title(cr, axes, right + 46);
}
