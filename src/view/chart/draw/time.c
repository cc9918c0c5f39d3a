/* Curves against time, with the run's marks and a legend. */
#include "view/chart/draw/panel.h"

#define LEGEND_LINE 14
#define POINT_WIDTH 1.25
#define RIGHT_AXIS_WIDTH 40

static size_t legend_columns(const struct dps_chart *chart)
{
    size_t longest = 0;
    DPS_EACH (curve, &chart->curves)
        longest = DPS_MAX(longest, strlen(curve->name));
    return longest <= 12 ? 4 : longest <= 18 ? 3 : longest <= 30 ? 2 : 1;
}

double dps_panel_legend_height(const struct dps_figure_panel *panel)
{
    size_t n_columns = legend_columns(panel->chart);
    size_t n_lines = panel->curve ? 0 : (panel->chart->curves.n + n_columns - 1) / n_columns;
    return LEGEND_LINE * (double)n_lines;
}

static void draw_legend(cairo_t *cr, const struct dps_chart *chart, struct dps_box box)
{
    size_t n_columns = legend_columns(chart);
    double width = box.width / (double)n_columns;
    for (size_t i = 0; i < chart->curves.n; i++) {
        size_t line = i / n_columns;
        double x = box.x + width * (double)(i % n_columns);
        double y = box.y + box.height + 45 + LEGEND_LINE * (double)line;
        dps_set_color(cr, dps_curve_color(chart->curves.at[i].color), 1);
        cairo_rectangle(cr, x, y - 2, 12, 4);
        cairo_fill(cr);
        dps_draw_text(cr, x + 17, y, DPS_FONT(10, DPS_DARK, .max_width = width - 20),
                      chart->curves.at[i].name);
    }
}

#define N_LANES 3
#define LANE_HEIGHT 11

struct stroke {
    cairo_t *cr;
    const struct dps_run *run;
    const struct dps_axes *axes;
    enum dps_shape shape;
};

static double x_of(const struct stroke *stroke, int64_t time_ns)
{
    return dps_axes_x(stroke->axes, stroke->axes->x.low + dps_run_seconds(stroke->run, time_ns));
}

/* Adds one step to the path.  In a dense curve, a step that is too narrow to be seen becomes a
 * single vertex, since vertices are what costs time and file size. */
static void trace_step(const struct stroke *stroke, int64_t from_ns, int64_t to_ns, double value,
                       bool is_dense)
{
    double from = x_of(stroke, from_ns);
    double to = x_of(stroke, to_ns);
    double y = dps_axes_y(stroke->axes, value);
    if (is_dense && fabs(to - from) < 2.5 * POINT_WIDTH) {
        cairo_line_to(stroke->cr, (from + to) / 2, y);
    } else {
        cairo_line_to(stroke->cr, from, y);
        cairo_line_to(stroke->cr, to, y);
    }
}

/* Draws a band from the lowest to the highest value of points that were merged. */
static void draw_band(const struct stroke *stroke, const struct dps_chart_point *first,
                      const struct dps_chart_point *end, uint32_t color)
{
    cairo_t *cr = stroke->cr;
    for (const struct dps_chart_point *point = first; point < end; point++)
        trace_step(stroke, point[-1].end_ns, point->end_ns, point->high, point->low != point->high);
    for (const struct dps_chart_point *point = end - 1; point >= first; point--)
        trace_step(stroke, point->end_ns, point[-1].end_ns, point->low, point->low != point->high);
    cairo_close_path(cr);
    dps_set_color(cr, color, 0.16);
    cairo_fill(cr);
}

/* Adds a vertical line at each spike, which the pale band alone would hardly show. */
static void trace_spikes(const struct stroke *stroke, const struct dps_chart_point *first,
                         const struct dps_chart_point *end)
{
    double far = (stroke->axes->y.high - stroke->axes->y.low) / 10;
    for (const struct dps_chart_point *point = first; point < end; point++) {
        const struct dps_chart_point *before = point > first ? point - 1 : point;
        const struct dps_chart_point *after = point + 1 < end ? point + 1 : point;
        bool rises = point->high > fminf(before->high, after->high) + far;
        bool dips = point->low < fmaxf(before->low, after->low) - far;
        double x = (x_of(stroke, point[-1].end_ns) + x_of(stroke, point->end_ns)) / 2;
        if (point->low != point->high && (rises || dips)) {
            cairo_move_to(stroke->cr, x, dps_axes_y(stroke->axes, dips ? point->low : point->mean));
            cairo_line_to(stroke->cr, x,
                          dps_axes_y(stroke->axes, rises ? point->high : point->mean));
        }
    }
    cairo_new_sub_path(stroke->cr);
}

/* Draws the points between two gaps.  A rate holds for its whole interval, so it is a step.  A
 * level is known only at the interval's end, so a line joins those. */
static void draw_segment(const struct stroke *stroke, const struct dps_chart_point *first,
                         const struct dps_chart_point *end, uint32_t color)
{
    cairo_t *cr = stroke->cr;
    bool is_merged = false;
    for (const struct dps_chart_point *point = first; point < end; point++)
        is_merged |= point->low != point->high;
    if (is_merged && stroke->shape != DPS_SHAPE_TOTAL) {
        draw_band(stroke, first, end, color);
        trace_spikes(stroke, first, end);
    }

    for (const struct dps_chart_point *point = first; point < end; point++) {
        double value = stroke->shape == DPS_SHAPE_TOTAL ? point->high : point->mean;
        if (stroke->shape == DPS_SHAPE_RATE || point == first)
            trace_step(stroke, point[-1].end_ns, point->end_ns, value, is_merged && point != first);
        else
            cairo_line_to(cr, x_of(stroke, point->end_ns), dps_axes_y(stroke->axes, value));
    }
    bool is_dot = x_of(stroke, end[-1].end_ns) - x_of(stroke, first[-1].end_ns) < 1;
    cairo_set_line_width(cr, is_dot && end == first + 1 ? 3 : 1.2);
    cairo_set_line_cap(cr, is_dot ? CAIRO_LINE_CAP_ROUND : CAIRO_LINE_CAP_BUTT);
    dps_set_color(cr, color, 1);
    cairo_stroke(cr);
}

static bool draw_curve(const struct stroke *stroke, const struct dps_plot_curve *curve,
                       uint32_t color)
{
    struct dps_polyline line;
    if (!dps_polyline_copy(&curve->line, (size_t)(stroke->axes->box.width / POINT_WIDTH), &line))
        return false;
    const struct dps_chart_point *end = line.points.at + line.points.n;
    for (const struct dps_chart_point *first = line.points.at; first < end; first++) {
        const struct dps_chart_point *gap = first;
        while (gap < end && !dps_chart_point_is_gap(gap))
            gap++;
        if (gap > first)
            draw_segment(stroke, first, gap, color);
        first = gap < end ? gap : end - 1;
    }
    dps_polyline_free(&line);
    return true;
}

static double clamped_x_of(const struct stroke *stroke, int64_t time_ns)
{
    struct dps_box box = stroke->axes->box;
    return DPS_CLAMP(x_of(stroke, time_ns), box.x, box.x + box.width);
}

/* Draws the regions as bars along the top, each in the first free lane.  A region that finds no
 * lane is left out. */
static void draw_regions(const struct stroke *stroke)
{
    cairo_t *cr = stroke->cr;
    struct dps_box box = stroke->axes->box;
    int64_t taken_to_ns[N_LANES] = { 0 };
    DPS_EACH (region, &stroke->run->chart_set->marks) {
        int lane = 0;
        while (lane < N_LANES && taken_to_ns[lane] > region->start_ns)
            lane++;
        if (!region->is_region || lane == N_LANES)
            continue;
        taken_to_ns[lane] = region->end_ns;
        double left = clamped_x_of(stroke, region->start_ns);
        double width = fmax(clamped_x_of(stroke, region->end_ns) - left - 1, 0.7);
        double top = box.y + lane * (LANE_HEIGHT + 1);
        dps_set_color(cr, DPS_GREY, 0.06);
        cairo_rectangle(cr, left, top, width, lane ? 0 : box.height);
        cairo_fill(cr);
        dps_set_color(cr, DPS_GREY, 0.15);
        cairo_rectangle(cr, left, top, width, LANE_HEIGHT);
        cairo_fill(cr);
        if (width >= 20)
            dps_draw_text(cr, left + 2, top + LANE_HEIGHT / 2.0,
                          DPS_FONT(8.5, DPS_GREY, .max_width = width - 3), region->name);
    }
}

/* The marks come in order of their starts.  Names share one line, so one that would run into the
 * name before it is left out, and its mark is only a tick. */
static void draw_marks(const struct stroke *stroke)
{
    static const double dashes[] = { 3, 3 };
    cairo_t *cr = stroke->cr;
    struct dps_box box = stroke->axes->box;
    double taken_to = 0;
    cairo_set_line_width(cr, 0.7);
    cairo_set_dash(cr, dashes, DPS_COUNT(dashes), 0);
    DPS_EACH (mark, &stroke->run->chart_set->marks) {
        if (mark->is_region)
            continue;
        double left = clamped_x_of(stroke, mark->start_ns);
        bool has_room = left >= taken_to && left < box.x + box.width - 20;
        dps_set_color(cr, DPS_GREY, 0.6);
        dps_draw_line(cr, left, box.y - (has_room ? 11 : 0), left,
                      box.y + (has_room ? box.height : 4));
        if (has_room) {
            struct dps_font font =
                DPS_FONT(8.5, DPS_GREY, .max_width = fmin(120, box.x + box.width - left));
            taken_to = left + 8 + dps_draw_text(cr, left + 3, box.y - 6, font, mark->name);
        }
    }
    cairo_set_dash(cr, NULL, 0, 0);
}

static struct dps_axis axis_for(const struct dps_plot_curve *curves, size_t n, enum dps_scale scale,
                                const char *title)
{
    double low = 0;
    double high = 0;
    for (size_t i = 0; i < n; i++) {
        DPS_EACH (point, &curves[i].line.points) {
            low = fmin(low, point->low);
            high = fmax(high, point->high);
        }
    }
    return dps_axis_of_values(scale, low, high, title);
}

static bool draw_memory_curve(struct stroke stroke, const struct dps_plot_curve *memory)
{
    static const double dashes[] = { 5, 3 };
    struct dps_axes axes = *stroke.axes;
    axes.y = axis_for(memory, 1, DPS_SCALE_SHARE, "memory in use (dashed)");
    stroke.axes = &axes;
    stroke.shape = DPS_SHAPE_LEVEL;
    dps_axes_draw_right(stroke.cr, &axes);
    cairo_set_dash(stroke.cr, dashes, 2, 0);
    bool ok = draw_curve(&stroke, memory, DPS_GREY);
    cairo_set_dash(stroke.cr, NULL, 0, 0);
    return ok;
}

bool dps_panel_draw_time(cairo_t *cr, const struct dps_run *run,
                         const struct dps_figure_panel *panel, struct dps_box box)
{
    const struct dps_chart *chart = panel->chart;
    const struct dps_plot_curve *curves = panel->curve ?: chart->curves.at;
    size_t n_curves = panel->curve ? 1 : chart->curves.n;
    box.width -= panel->other ? RIGHT_AXIS_WIDTH : 0;
    struct dps_axes axes = {
        box, dps_axis_of_time((double)run->axis_skipped_ns / 1e9, (double)run->axis_ns / 1e9),
        axis_for(curves, n_curves, chart->measure.scale, chart->measure.unit)
    };
    struct stroke stroke = { cr, run, &axes, chart->measure.shape };
    dps_axes_draw_x(cr, &axes);
    dps_axes_draw_y(cr, &axes);
    draw_regions(&stroke);
    draw_marks(&stroke);
    if (!panel->curve)
        draw_legend(cr, chart, box);

    cairo_save(cr);
    bool ok = !panel->other || draw_memory_curve(stroke, panel->other);
    for (size_t i = n_curves; i-- && ok;)
        ok = draw_curve(&stroke, &curves[i], dps_curve_color(curves[i].color));
    cairo_restore(cr);
    return ok;
}
