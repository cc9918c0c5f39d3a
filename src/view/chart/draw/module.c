/* The module "plots": lays a figure out, and draws it in the same way on each kind of surface. */
#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <fontconfig/fontconfig.h>

#include "view/chart/draw/panel.h"
#include "view/chart/draw/png.h"

#define HEAD_HEIGHT 52
#define PIXELS_PER_POINT 1.5

static size_t count_columns(const struct dps_figure *figure)
{
    return DPS_MIN(figure->n_columns, figure->panels.n);
}

static double panel_width(const struct dps_figure *figure)
{
    return count_columns(figure) == 1 ? 720 : count_columns(figure) == 2 ? 540 : 440;
}

static double row_height(const struct dps_figure *figure, size_t first)
{
    double height = 0;
    for (size_t i = first; i < DPS_MIN(first + count_columns(figure), figure->panels.n); i++)
        height = fmax(height, dps_panel_height(&figure->panels.at[i]));
    return height;
}

static struct dps_box extent_of(const struct dps_figure *figure)
{
    struct dps_box box = { 0, 0, panel_width(figure) * (double)count_columns(figure), HEAD_HEIGHT };
    for (size_t i = 0; i < figure->panels.n; i += count_columns(figure))
        box.height += row_height(figure, i);
    return box;
}

static void draw_head(cairo_t *cr, const struct dps_figure *figure, double width)
{
    const struct dps_run *run = figure->run;
    struct dps_buf text = { 0 };
    dps_buf_printf(&text, "%s; host %s; start %s", basename(run->report->path),
                   run->report->origin->host,
                   dps_human_time(run->axis_start_unix_ns - run->axis_skipped_ns, "%F %T %Z").text);
    dps_ink_text(cr, 16, 20, (struct dps_text_look){ 16, DPS_INK, 0, width - 32, true },
                 figure->title);
    dps_ink_text(cr, 16, 38, (struct dps_text_look){ 10, DPS_FAINT_INK, 0, width - 32 },
                 dps_buf_str(&text));
    dps_buf_free(&text);
}

static cairo_status_t draw(cairo_surface_t *surface, const struct dps_figure *figure, double scale)
{
    cairo_t *cr = cairo_create(surface);
    cairo_scale(cr, scale, scale);
    cairo_set_line_join(cr, CAIRO_LINE_JOIN_BEVEL);
    /* Text then takes the same room on every surface, and has no coloured fringes. */
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(cr, options);
    cairo_font_options_destroy(options);
    dps_ink_set(cr, 0xffffff, 1);
    cairo_paint(cr);
    draw_head(cr, figure, extent_of(figure).width);

    bool ok = true;
    struct dps_box box = { 0, HEAD_HEIGHT, panel_width(figure) };
    for (size_t i = 0; i < figure->panels.n && ok; i++) {
        size_t column = i % count_columns(figure);
        if (!column) {
            box.y += box.height;
            box.height = row_height(figure, i);
        }
        box.x = box.width * (double)column;
        ok = dps_panel_draw(cr, figure->run, &figure->panels.at[i], box);
    }
    cairo_status_t status = ok ? cairo_status(cr) : CAIRO_STATUS_NO_MEMORY;
    cairo_destroy(cr);
    return status;
}

static cairo_status_t collect(void *out, const unsigned char *bytes, unsigned len)
{
    dps_buf_add(out, bytes, len);
    return CAIRO_STATUS_SUCCESS;
}

static cairo_surface_t *open_surface(enum dps_picture format, struct dps_box box,
                                     struct dps_buf *out)
{
    if (format == DPS_PDF)
        return cairo_pdf_surface_create_for_stream(collect, out, box.width, box.height);
    if (format == DPS_SVG)
        return cairo_svg_surface_create_for_stream(collect, out, box.width, box.height);
    return cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)(box.width * PIXELS_PER_POINT),
                                      (int)(box.height * PIXELS_PER_POINT));
}

static int render(const struct dps_figure *figure, enum dps_picture format, struct dps_buf *out,
                  struct dps_error *err)
{
    cairo_surface_t *surface = open_surface(format, extent_of(figure), out);
    cairo_status_t status = draw(surface, figure, format == DPS_PNG ? PIXELS_PER_POINT : 1);
    if (!status && format == DPS_PNG)
        dps_png_put(out, surface);
    cairo_surface_finish(surface);
    status = status ?: cairo_surface_status(surface);
    cairo_surface_destroy(surface);
    if (status)
        return dps_reject(err, -EIO, "cannot draw %s: %s", figure->name,
                          cairo_status_to_string(status));
    return out->failed ? dps_no_memory(err) : 0;
}

static void finish(void)
{
    cairo_debug_reset_static_data();
    FcFini();
}

__attribute__((visibility("default")))
const struct dps_plots_module dps_module = { DPS_MODULE_HEAD, render, finish };
