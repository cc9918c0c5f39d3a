#include "view/chart/draw/pen.h"

#include "base/array.h"
#include "render/text.h"

#define MAX_TEXT_BYTES 400
#define ELLIPSIS "\xe2\x80\xa6"

uint32_t dps_curve_color(unsigned color)
{
    static const uint32_t colors[] = { 0x2468d2, 0xe06c00, 0x14915f, 0xd1344b,
                                       0x8a55d6, 0x0d9bb5, 0xa88a00, 0xd457a8 };
    return colors[color % DPS_COUNT(colors)];
}

void dps_set_color(cairo_t *cr, uint32_t color, double opacity)
{
    cairo_set_source_rgba(cr, (color >> 16) / 255.0, (color >> 8 & 255) / 255.0,
                          (color & 255) / 255.0, opacity);
}

void dps_draw_line(cairo_t *cr, double x0, double y0, double x1, double y1)
{
    cairo_move_to(cr, x0, y0);
    cairo_line_to(cr, x1, y1);
    cairo_stroke(cr);
}

/* cairo gives up the whole drawing at a byte that is not UTF-8, and at a noncharacter. */
static void escape_text(struct dps_buf *buf, const char *text)
{
    while (*text && buf->len < MAX_TEXT_BYTES) {
        uint32_t code;
        size_t len = dps_text_legible(text, &code);
        if (len) {
            dps_buf_add(buf, text, len);
            text += len;
        } else {
            dps_buf_printf(buf, "\\x%02x", (unsigned char)*text++);
        }
    }
}

static double width_of(cairo_t *cr, struct dps_buf *buf)
{
    cairo_text_extents_t extents;
    cairo_text_extents(cr, dps_buf_str(buf), &extents);
    return extents.x_advance;
}

static double cut_to_width(cairo_t *cr, struct dps_buf *buf, double max_width)
{
    double width = width_of(cr, buf);
    for (size_t kept = buf->len; max_width > 0 && width > max_width && kept && !buf->failed;) {
        kept = DPS_MIN(kept - 1, (size_t)((double)kept * max_width / width));
        while (kept && (buf->data[kept] & 0xc0) == 0x80)
            kept--;
        buf->len = kept;
        dps_buf_puts(buf, ELLIPSIS);
        width = width_of(cr, buf);
    }
    return width;
}

double dps_draw_text(cairo_t *cr, double x, double y, struct dps_font font, const char *text)
{
    struct dps_buf buf = { 0 };
    escape_text(&buf, text);
    cairo_select_font_face(cr, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           font.is_bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cr, font.size);
    double width = cut_to_width(cr, &buf, font.max_width);
    dps_set_color(cr, font.color, 1);
    cairo_move_to(cr, x - width * font.anchor, y + font.size * 0.36);
    cairo_show_text(cr, dps_buf_str(&buf));
    cairo_new_path(cr);
    dps_buf_free(&buf);
    return width;
}
