/* The panel of a path: a histogram for each hop, one above the other on a logarithmic axis. */
#include "analysis/follow/words.h"
#include "view/chart/draw/panel.h"

#define TOP 44
#define BOTTOM 48
#define NAMES_WIDTH 170
#define FIGURES_WIDTH 140
#define ROW_HEIGHT 26
#define BAR_HEIGHT 21

/* The end has a row only if the wait until a process read the packets was timed. */
static size_t count_rows(const struct dps_path *path)
{
    return path->hops.n + (path->last_leg.latency.histogram.count > 0);
}

double dps_panel_path_height(const struct dps_figure_panel *panel)
{
    return TOP + ROW_HEIGHT * (double)count_rows(panel->path) + BOTTOM;
}

static void draw_axis(cairo_t *cr, struct dps_log_axis axis, struct dps_box box)
{
    double bottom = box.y + box.height;
    for (int power = axis.first; power <= axis.last; power++) {
        double x = box.x + box.width * (power - axis.first) / (axis.last - axis.first);
        cairo_set_line_width(cr, 0.7);
        dps_set_color(cr, DPS_LIGHT_GREY, 1);
        dps_draw_line(cr, x, box.y, x, bottom + 3);
        dps_draw_text(cr, x, bottom + 12, DPS_FONT(10, DPS_DARK, .anchor = 0.5),
                      dps_log_axis_label(axis, power).text);
    }
    dps_draw_text(cr, box.x + box.width / 2, bottom + 27, DPS_FONT(10, DPS_GREY, .anchor = 0.5),
                  "time since the hop before");
}

/* A quantile is a line in the histogram, and a figure at 'x'. */
static void draw_quantile(cairo_t *cr, struct dps_log_axis axis, struct dps_box row, double ns,
                          double x, uint32_t color)
{
    dps_draw_text(cr, x, row.y + ROW_HEIGHT / 2.0, DPS_FONT(10, color, .anchor = 1),
                  dps_human_ns(ns).text);
    double at = row.x + row.width * dps_log_axis_place(axis, ns);
    cairo_set_line_width(cr, 1);
    dps_set_color(cr, color, 1);
    dps_draw_line(cr, at, row.y + 2, at, row.y + ROW_HEIGHT);
}

static void draw_latency(cairo_t *cr, struct dps_log_axis axis, struct dps_box row,
                         const struct dps_path_latency *latency)
{
    double right = row.x + row.width + FIGURES_WIDTH - 16, bottom = row.y + ROW_HEIGHT;
    cairo_set_line_width(cr, 0.7);
    dps_set_color(cr, DPS_LIGHT_GREY, 1);
    dps_draw_line(cr, row.x, bottom, row.x + row.width, bottom);
    if (!latency->histogram.count) {
        dps_draw_text(cr, right, row.y + ROW_HEIGHT / 2.0, DPS_FONT(10, DPS_GREY, .anchor = 1),
                      "not timed");
        return;
    }
    struct dps_latency_bins bins;
    dps_latency_bins_fill(&bins, axis, &latency->histogram);
    double width = row.width / (double)bins.n;
    for (size_t i = 0; i < bins.n; i++) {
        if (bins.heights[i] > 0)
            cairo_rectangle(cr, row.x + width * (double)i, bottom, width,
                            -bins.heights[i] * BAR_HEIGHT);
    }
    dps_set_color(cr, dps_curve_color(0), 0.7);
    cairo_fill(cr);
    draw_quantile(cr, axis, row, latency->p50_ns, right - 58, DPS_DARK);
    draw_quantile(cr, axis, row, latency->p99_ns, right, dps_curve_color(3));
}

static void draw_heading(cairo_t *cr, const struct dps_path *path, struct dps_box box,
                         struct dps_buf *words)
{
    dps_buf_printf(words, "%s: ", dps_human_counted(path->packets, "packet").text);
    dps_path_put_flows(words, path);
    dps_draw_text(cr, box.x + 16, box.y + 12,
                  DPS_FONT(12, DPS_DARK, .max_width = box.width - 32, .is_bold = true),
                  dps_scratch_take(words));
    dps_follow_put_end(words, &path->end);
    uint32_t color = dps_follow_end_cause(&path->end) ? dps_curve_color(3) : DPS_GREY;
    dps_draw_text(cr, box.x + 16, box.y + 27,
                  DPS_FONT(10, color, .max_width = box.width - FIGURES_WIDTH),
                  dps_scratch_take(words));
    double right = box.x + box.width - 16;
    dps_draw_text(cr, right - 58, box.y + TOP - 6, DPS_FONT(9, DPS_DARK, .anchor = 1), "p50");
    dps_draw_text(cr, right, box.y + TOP - 6, DPS_FONT(9, dps_curve_color(3), .anchor = 1), "p99");
}

bool dps_panel_draw_path(cairo_t *cr, const struct dps_figure_panel *panel, struct dps_box box)
{
    const struct dps_path *path = panel->path;
    struct dps_buf words = { 0 };
    draw_heading(cr, path, box, &words);
    struct dps_box row = { box.x + NAMES_WIDTH, box.y + TOP,
                           box.width - NAMES_WIDTH - FIGURES_WIDTH,
                           ROW_HEIGHT * (double)count_rows(path) };
    draw_axis(cr, panel->axis, row);
    for (size_t i = 0; i < count_rows(path); i++) {
        row.y = box.y + TOP + ROW_HEIGHT * (double)i;
        if (i < path->hops.n)
            dps_path_put_hop(&words, &path->hops.at[i]);
        else
            dps_buf_puts(&words, "until read");
        dps_draw_text(cr, box.x + 24, row.y + ROW_HEIGHT / 2.0,
                      DPS_FONT(10, DPS_DARK, .max_width = NAMES_WIDTH - 30),
                      dps_scratch_take(&words));
        draw_latency(cr, panel->axis, row, &dps_path_leg(path, i)->latency);
    }
    bool ok = !words.failed;
    dps_buf_free(&words);
    return ok;
}
