#include "view/top/labels.h"

#include "render/text.h"

#define GAP "  "

/* Room for any one character, so that each line takes some. */
#define LEAST_ROOM 4

static void put_name(struct dps_buf *out, const char *name)
{
    dps_text_style(out, DPS_DIM);
    dps_text_put(out, name);
    dps_buf_putc(out, ' ');
}

void dps_put_pair(struct dps_buf *out, const char *name, const char *text)
{
    put_name(out, name);
    dps_text_style(out, DPS_ACCENT);
    dps_text_put(out, text);
    dps_buf_puts(out, GAP);
}

struct label_lines {
    struct dps_buf *out;
    int width, room;
    unsigned n;
};

static void start_line(struct label_lines *lines)
{
    dps_buf_puts(lines->out, lines->n++ ? "\n" : "");
    lines->room = lines->width;
}

static void put_label(struct label_lines *lines, const char *name, const char *text)
{
    if (!lines->n || dps_text_width(name) + 1 + dps_text_width(text) > lines->room)
        start_line(lines);
    put_name(lines->out, name);
    lines->room -= dps_text_width(name) + 1;
    for (;;) {
        const char *rest = dps_text_skip(text, DPS_MAX(lines->room, LEAST_ROOM));
        dps_text_style(lines->out, DPS_ACCENT);
        dps_text_put_slice(lines->out, dps_slice_span(text, rest));
        if (!*rest)
            break;
        start_line(lines);
        text = rest;
    }
    dps_buf_puts(lines->out, GAP);
    lines->room -= dps_text_width(text) + (int)strlen(GAP);
}

unsigned dps_put_labels(struct dps_buf *out, const struct dps_table *table,
                        const struct dps_row *row, int width)
{
    struct label_lines lines = { out, width };
    for (size_t i = 0; i < table->n_labels; i++) {
        if (*dps_row_label(row, i))
            put_label(&lines, table->labels[i], dps_row_label(row, i));
    }
    return lines.n;
}
