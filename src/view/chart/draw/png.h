/* Writes an image as PNG.  cairo's own writer tries every filter on every line, and so takes longer
 * than all of the drawing. */
#pragma once

#include <cairo.h>

#include "base/buf.h"

/* 'image' is CAIRO_FORMAT_RGB24.  Running out of memory marks 'out' as failed. */
void dps_png_put(struct dps_buf *out, cairo_surface_t *image);
