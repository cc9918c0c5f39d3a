/* Text, colours and boxes for cairo.  Lengths are in points. */
#pragma once

#include <cairo.h>
#include <stdbool.h>
#include <stdint.h>

#define DPS_INK 0x1c2330
#define DPS_FAINT_INK 0x5b6472
#define DPS_GRID_INK 0xe3e6eb

struct dps_box {
    double x, y, width, height;
};

struct dps_text_look {
    double size;
    uint32_t color;
    double anchor;    /* Which part of the text is at x: 0 its start, 0.5 its middle, 1 its end. */
    double max_width; /* If not 0, what is wider is visibly cut. */
    bool is_bold;
};

/* The colour of a curve, as on the light page. */
uint32_t dps_ink_of(unsigned color);

void dps_ink_set(cairo_t *cr, uint32_t color, double opacity);
void dps_ink_rule(cairo_t *cr, double x0, double y0, double x1, double y1);

/* Any bytes may be given.  'y' is the middle of the line.  Returns the width. */
double dps_ink_text(cairo_t *cr, double x, double y, struct dps_text_look type, const char *text);
