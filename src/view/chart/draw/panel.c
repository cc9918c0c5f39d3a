#include "view/chart/draw/panel.h"

#define TOP 48
#define LEFT 74
#define RIGHT 22
#define PLOT_HEIGHT 190
#define BOTTOM 50
#define MAX_BAR_PITCH 44

/* The curve of the bar at 'index'; bars are in order of score. */
static const struct dps_plot_curve *bar_at(const struct dps_chart *chart, size_t index)
{
    return index < chart->n_by_score ? &chart->curves.at[index]
                                     : &chart->runners_up.at[index - chart->n_by_score];
}

static size_t count_bars(const struct dps_chart *chart)
{
    return chart->n_by_score + chart->runners_up.n;
}

/* A bar of a rate shows the total, and so its label adds the mean rate. */
static struct dps_human label_bar(const struct dps_measure *measure,
                                  const struct dps_plot_curve *curve, struct dps_human amount)
{
    if (!dps_measure_is_per_second(measure) || !(curve->weight > 0))
        return amount;
    return dps_human_printf("%s (%s%s)", amount.text,
                            dps_scale_format(measure->scale, curve->amount / curve->weight).text,
                            measure->scale == DPS_SCALE_SHARE ? " of a core" : "/s");
}

static void draw_bars(cairo_t *cr, const struct dps_chart *chart, struct dps_box box)
{
    const struct dps_measure *measure = &chart->measure;
    bool is_time = !strcmp(measure->metric->unit, "ns");
    enum dps_scale scale = measure->scale;
    const char *title = measure->per ? measure->unit : "mean";
    double factor = 1;
    if (dps_measure_is_per_second(measure)) {
        scale = is_time ? DPS_SCALE_NS : DPS_SCALE_COUNT;
        title = is_time ? "CPU time" : measure->metric->unit;
        factor = measure->factor;
    }
    box = (struct dps_box){ box.x - LEFT + 24, box.y, box.width + LEFT - 32, box.height };
    struct dps_axes axes = { box, dps_axis_of_values(scale, 0, bar_at(chart, 0)->score / factor,
                                                     title) };
    dps_axes_draw_x(cr, &axes);

    /* Each name stands above its bar, where a long one has room. */
    double pitch = fmin(box.height / (double)count_bars(chart), MAX_BAR_PITCH);
    for (size_t i = 0; i < count_bars(chart); i++) {
        const struct dps_plot_curve *curve = bar_at(chart, i);
        double value = curve->score / factor;
        double y = box.y + pitch * (double)i;
        dps_set_color(cr, dps_curve_color(0), 1);
        cairo_rectangle(cr, box.x, y + 13, dps_axes_x(&axes, value) - box.x, (pitch - 13) * 0.75);
        cairo_fill(cr);

        struct dps_human label = label_bar(measure, curve, dps_scale_format(scale, value));
        double width = dps_draw_text(
            cr, box.x + 4, y + 6, DPS_FONT(10, DPS_DARK, .max_width = box.width / 2), curve->name);
        dps_draw_text(cr, box.x + width + 14, y + 6, DPS_FONT(10, DPS_GREY), label.text);
    }
}

static void draw_histogram(cairo_t *cr, const struct dps_plot_curve *curve, struct dps_box box)
{
    double highest = 0;
    for (size_t i = 0; i < DPS_HISTOGRAM_BINS; i++)
        highest = fmax(highest, curve->histogram[i]);
    struct dps_axes axes = { box, dps_axis_of_values(DPS_SCALE_SHARE, 0, 1, "CPU busy"),
                             dps_axis_of_values(DPS_SCALE_COUNT, 0, highest, "seconds") };
    dps_axes_draw_x(cr, &axes);
    dps_axes_draw_y(cr, &axes);
    double width = box.width / DPS_HISTOGRAM_BINS;
    for (size_t i = 0; i < DPS_HISTOGRAM_BINS; i++) {
        double top = dps_axes_y(&axes, curve->histogram[i]);
        if (curve->histogram[i] > 0)
            cairo_rectangle(cr, box.x + width * (double)i, top, width - 1,
                            box.y + box.height - top);
    }
    dps_set_color(cr, dps_curve_color(0), 1);
    cairo_fill(cr);

    double x = dps_axes_x(&axes, fmin(curve->score, 1));
    dps_draw_text(cr, x, box.y - 9, DPS_FONT(10, dps_curve_color(3), .anchor = curve->score),
                  dps_human_printf("mean %s", dps_human_share(curve->score).text).text);
    cairo_set_line_width(cr, 1.2);
    dps_draw_line(cr, x, box.y - 2, x, box.y + box.height);
}

static void draw_scatter(cairo_t *cr, const struct dps_figure_panel *panel, struct dps_box box)
{
    const struct dps_polyline *cpu = &panel->curve->line;
    const struct dps_polyline *memory = &panel->other->line;
    struct dps_axes axes = { box, dps_axis_of_values(DPS_SCALE_SHARE, 0, cpu->peak, "CPU busy"),
                             dps_axis_of_values(DPS_SCALE_SHARE, 0, memory->peak,
                                                "memory in use") };
    dps_axes_draw_x(cr, &axes);
    dps_axes_draw_y(cr, &axes);

    /* A constant period is merged into one point, so the times come from the line with more
     * points. */
    const struct dps_polyline *times = cpu->points.n > memory->points.n ? cpu : memory;
    dps_set_color(cr, dps_curve_color(0), times->points.n > 500 ? 0.25 : 0.5);
    DPS_EACH (point, &times->points) {
        const struct dps_chart_point *busy = dps_polyline_at(cpu, point->end_ns);
        const struct dps_chart_point *used = dps_polyline_at(memory, point->end_ns);
        if (!busy || !used)
            continue;
        cairo_rectangle(cr, dps_axes_x(&axes, busy->mean) - 2, dps_axes_y(&axes, used->mean) - 2, 4,
                        4);
        cairo_fill(cr);
    }
}

double dps_panel_height(const struct dps_figure_panel *panel)
{
    if (panel->kind == DPS_PANEL_PATH)
        return dps_panel_path_height(panel);
    return TOP + PLOT_HEIGHT + BOTTOM +
           (panel->kind == DPS_PANEL_TIME ? dps_panel_legend_height(panel) : 0);
}

static void draw_heading(cairo_t *cr, const struct dps_figure_panel *panel, struct dps_box box)
{
    const struct dps_chart *chart = panel->chart;
    struct dps_human note = { "" };
    if (panel->kind == DPS_PANEL_BARS && chart->n_active > count_bars(chart))
        note = dps_human_printf("Top %zu of %s.", count_bars(chart),
                                dps_human_exact(chart->n_active).text);
    bool is_whole_chart = panel->kind == DPS_PANEL_TIME && !panel->curve;
    dps_draw_text(cr, box.x + 16, box.y + 12,
                  DPS_FONT(12, DPS_DARK, .max_width = box.width - 32, .is_bold = true),
                  panel->title ?: chart->title);
    dps_draw_text(cr, box.x + 16, box.y + 27, DPS_FONT(9, DPS_GREY, .max_width = box.width - 32),
                  is_whole_chart ? chart->note : note.text);
}

bool dps_panel_draw(cairo_t *cr, const struct dps_run *run, const struct dps_figure_panel *panel,
                    struct dps_box box)
{
    if (panel->kind == DPS_PANEL_PATH)
        return dps_panel_draw_path(cr, panel, box);
    draw_heading(cr, panel, box);
    box = (struct dps_box){ box.x + LEFT, box.y + TOP, box.width - LEFT - RIGHT, PLOT_HEIGHT };
    switch (panel->kind) {
    case DPS_PANEL_TIME:
        return dps_panel_draw_time(cr, run, panel, box);
    case DPS_PANEL_BARS:
        draw_bars(cr, panel->chart, box);
        break;
    case DPS_PANEL_HISTOGRAM:
        draw_histogram(cr, panel->curve, box);
        break;
    case DPS_PANEL_SCATTER:
        draw_scatter(cr, panel, box);
        break;
    case DPS_PANEL_PATH:
    case DPS_PANEL_EMPTY:
        dps_draw_text(cr, box.x + box.width / 2, box.y + box.height / 2,
                      DPS_FONT(11, DPS_GREY, .anchor = 0.5), "not recorded, or only zeros");
        break;
    }
    return true;
}
