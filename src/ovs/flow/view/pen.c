#include "ovs/flow/view/pen.h"

#include "ovs/flow/style/color.h"
#include "render/markup.h"
#include "render/text.h"

static bool is_same(struct dps_ink a, struct dps_ink b)
{
    return a.look == b.look && a.tint == b.tint && a.marked == b.marked && a.bold == b.bold;
}

static void put_sequence(struct dps_pen *pen, struct dps_ink ink)
{
    const struct dps_look *look = ink.look ? &pen->theme->looks.at[ink.look - 1] : NULL;
    int color = ink.tint ? ink.tint - 1 : look ? look->color : DPS_NO_COLOR;
    dps_buf_puts(pen->buf, "\033[0");
    if (ink.bold)
        dps_buf_puts(pen->buf, ";1");
    if (ink.marked || (look && look->underlined))
        dps_buf_puts(pen->buf, ";4");
    if (color >= 16)
        dps_buf_puts(pen->buf, ";38;5;");
    else if (color >= 0)
        dps_buf_puts(pen->buf, color < 8 ? ";3" : ";9");
    if (color >= 0)
        dps_buf_put_u64(pen->buf, (uint64_t)(color < 16 ? color % 8 : color));
    dps_buf_putc(pen->buf, 'm');
}

/* The tags are as short as can be, because a large page has millions of them. */
static void put_tag(struct dps_pen *pen, struct dps_ink ink)
{
    if (!is_same(pen->ink, (struct dps_ink){ 0 }))
        dps_buf_puts(pen->buf, pen->ink.marked ? "</mark>" : "</i>");
    if (is_same(ink, (struct dps_ink){ 0 }))
        return;
    dps_buf_puts(pen->buf, ink.marked ? "<mark" : "<i");
    dps_buf_puts(pen->buf, ink.tint ? " class=hue" : " class=s");
    dps_buf_put_u64(pen->buf, ink.tint ? ink.tint - 1U : ink.look);
    dps_buf_putc(pen->buf, '>');
}

static void change_ink(struct dps_pen *pen, struct dps_ink ink)
{
    if (!pen->theme || is_same(pen->ink, ink))
        return;
    if (pen->theme->medium == DPS_HTML)
        put_tag(pen, ink);
    else
        put_sequence(pen, ink);
    pen->ink = ink;
}

/* A browser by itself breaks a line after a hyphen, and not after a comma.  A flow needs the
 * opposite. */
static void put_breakable(struct dps_buf *buf, struct dps_slice text)
{
    const char *done = text.at, *end = dps_slice_end(text);
    for (const char *at = done; at < end; at++) {
        if (*at == ',' && (at + 1 == end || at[1] != ' ')) {
            dps_markup_put(buf, dps_slice_span(done, at + 1));
            dps_buf_puts(buf, "<wbr>");
            done = at + 1;
        } else if (*at == '-' && at + 1 < end && (at[1] == '>' || dps_is_alnum(at[1]))) {
            dps_markup_put(buf, dps_slice_span(done, at));
            dps_buf_puts(buf, "<span>");
            dps_markup_put(buf, (struct dps_slice){ at++, 2 });
            dps_buf_puts(buf, "</span>");
            done = at + 1;
        }
    }
    dps_markup_put(buf, dps_slice_span(done, end));
}

void dps_pen_write(struct dps_pen *pen, struct dps_ink ink, struct dps_slice text)
{
    if (!text.len)
        return;
    change_ink(pen, ink);
    if (dps_pen_is_html(pen))
        put_breakable(pen->buf, text);
    else
        dps_text_put_slice(pen->buf, text);
}

void dps_pen_lift(struct dps_pen *pen)
{
    change_ink(pen, (struct dps_ink){ 0 });
}

struct dps_ink dps_pen_ink_of_id(const struct dps_pen *pen, uint64_t id)
{
    int color = dps_pen_is_html(pen) ? dps_hue_of_id(id) : dps_color_of_id(id);
    return (struct dps_ink){ .tint = (uint16_t)(1 + color) };
}
