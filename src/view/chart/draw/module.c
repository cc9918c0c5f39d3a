/* The module "plots": lays a figure out, and draws it in the same way on each kind of surface. */
#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <fontconfig/fontconfig.h>
#include <png.h>
#include <zlib.h>

#include "view/chart/draw/panel.h"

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
    dps_draw_text(cr, 16, 20, DPS_FONT(16, DPS_DARK, .max_width = width - 32, .is_bold = true),
                  figure->title);
    dps_draw_text(cr, 16, 38, DPS_FONT(10, DPS_GREY, .max_width = width - 32), dps_buf_str(&text));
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
    dps_set_color(cr, 0xffffff, 1);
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

static void collect_png(png_structp png, png_bytep bytes, size_t len)
{
    dps_buf_add(png_get_io_ptr(png), bytes, len);
}

/* libpng's own handler would print the message. */
static void abandon_png(png_structp png, const char *message)
{
    png_longjmp(png, 1);
}

/* cairo's PNG writer tries every filter on every line, and so takes longer than all of the drawing.
 * Flat colours and text pack best without a filter. */
static cairo_status_t write_png(cairo_surface_t *image, struct dps_buf *out)
{
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, abandon_png, NULL);
    png_infop info = png_create_info_struct(png);
    if (!info || setjmp(png_jmpbuf(png))) {
        png_destroy_write_struct(&png, &info);
        return CAIRO_STATUS_NO_MEMORY;
    }
    cairo_surface_flush(image);
    int height = cairo_image_surface_get_height(image);
    int stride = cairo_image_surface_get_stride(image);
    png_set_write_fn(png, out, collect_png, NULL);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
    png_set_compression_level(png, Z_BEST_SPEED);
    png_set_compression_buffer_size(png, (size_t)stride * (size_t)height); /* One IDAT chunk. */
    png_set_IHDR(png, info, cairo_image_surface_get_width(image), height, 8, PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
    png_write_info(png, info);

    /* On our little-endian CPUs, cairo's pixel is blue, green, red and an unused byte. */
    png_set_bgr(png);
    png_set_filler(png, 0, PNG_FILLER_AFTER);
    for (int y = 0; y < height; y++)
        png_write_row(png, cairo_image_surface_get_data(image) + y * stride);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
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
        status = write_png(surface, out);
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
