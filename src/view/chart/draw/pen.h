/* Text, colours and boxes for cairo.  Lengths are in points. */
#pragma once

#include <cairo.h>
#include <stdbool.h>
#include <stdint.h>

#define DPS_DARK 0x1c2330
#define DPS_GREY 0x5b6472
#define DPS_LIGHT_GREY 0xe3e6eb

struct dps_box {
    double x, y, width, height;
};

struct dps_font {
    double size;
    uint32_t color;
    double anchor;    /* Which part of the text is at x: 0 its start, 0.5 its middle, 1 its end. */
    double max_width; /* If not 0, what is wider is visibly cut. */
    bool is_bold;
};

#define DPS_FONT(points, rgb, ...) \
    ((struct dps_font){ .size = (points), .color = (rgb), __VA_ARGS__ })

/* The colour of a curve, as on the light page. */
uint32_t dps_curve_color(unsigned color);

void dps_set_color(cairo_t *cr, uint32_t color, double opacity);
void dps_draw_line(cairo_t *cr, double x0, double y0, double x1, double y1);

/* Draws 'text', which may hold any bytes, and returns its width.  'y' is the middle of the line. */
double dps_draw_text(cairo_t *cr, double x, double y, struct dps_font font, const char *text);
