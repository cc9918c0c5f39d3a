#include "render/layout.h"

#include "metric/table.h"
#include "render/text.h"

#define ROWS_SHOWN 12
#define COMMA_REACH 14

/* The end of what fits into 'room' of a line, and the last style before that. */
static const char *fitting(const char *line, int room, char *style)
{
    const char *blank = NULL, *at = line;
    char current = *style;
    for (bool has_word = false, at_comma = false; *at && *at != '\n';) {
        if (*at == DPS_STYLE_MARK && at[1]) {
            current = at[1];
            at += 2;
            continue;
        }
        /* A comma near the margin keeps a figure with its name and unit. */
        if (*at == ' ' && has_word && (room > COMMA_REACH || at[-1] == ',' || !at_comma)) {
            at_comma = at[-1] == ',' && room <= COMMA_REACH;
            blank = at;
            *style = current;
        }
        has_word = *at != ' ';
        uint32_t code;
        char one[8] = { 0 };
        size_t len = dps_utf8_decode(at, &code) ?: 1;
        room -= len == 1 ? 1 : dps_text_width(memcpy(one, at, len));
        if (room < 0 && blank)
            return blank;
        if (room < 0)
            break;
        at += len;
    }
    *style = current;
    return at;
}

void dps_layout_wrap(struct dps_buf *out, size_t start, int indent)
{
    if (out->len - start <= DPS_PAGE_WIDTH)
        return;
    struct dps_buf copy = { 0 };
    dps_buf_add(&copy, out->data + start, out->len - start);
    out->len = start;
    char style = 'A';
    int used = 0;
    for (const char *at = dps_buf_str(&copy); *at;) {
        const char *end = fitting(at, DPS_PAGE_WIDTH - used, &style);
        dps_buf_add(out, at, (size_t)(end - at));
        dps_text_end_line(out);
        at = end + strspn(end, " ");
        used = *at && *at != '\n' ? indent : 0;
        if (*at == '\n') {
            at++;
            style = 'A';
        }
        dps_buf_repeat(out, " ", used);
        if (style != 'A')
            dps_text_style(out, (enum dps_style)(style - 'A'));
    }
    out->failed |= copy.failed;
    dps_buf_free(&copy);
}

void dps_layout_paragraph(struct dps_buf *out, const char *lead, const char *text, int indent)
{
    size_t start = out->len;
    dps_buf_puts(out, lead);
    dps_text_put(out, text);
    dps_text_end_line(out);
    dps_layout_wrap(out, start, indent);
}

struct grid {
    const struct dps_result_table *result;
    int widths[1 + DPS_MAX_COLUMNS];
    int gap;
};

/* The first column gets what the others leave. */
static void measure(struct grid *grid, size_t n_rows)
{
    const struct dps_result_table *result = grid->result;
    int rest = 0;
    for (size_t i = 0; i < result->n_columns; i++) {
        int width = dps_text_width(result->columns[i].heading);
        for (size_t row = 0; row < n_rows; row++)
            width = DPS_MAX(width, dps_text_width(dps_result_at(result, row, i)->text));
        grid->widths[i] = width;
        rest += i ? width : 0;
    }
    int n_gaps = (int)result->n_columns - 1;
    grid->gap = rest + 2 * n_gaps + DPS_MIN(grid->widths[0], 12) > DPS_PAGE_WIDTH ? 1 : 2;
    grid->widths[0] = DPS_CLAMP(DPS_PAGE_WIDTH - rest - grid->gap * n_gaps, 1, grid->widths[0]);
}

/* 'cells' is NULL for the headings.  A name that is too long gets lines of its own. */
static void put_row(struct dps_buf *out, const struct grid *grid,
                    const struct dps_result_cell *cells)
{
    size_t start = out->len;
    for (size_t i = 0; i < grid->result->n_columns; i++) {
        const struct dps_result_column *column = &grid->result->columns[i];
        const char *text = cells ? cells[i].text : column->heading;
        if (dps_text_width(text) > grid->widths[i]) {
            dps_text_put(out, text);
            dps_buf_putc(out, '\n');
            text = "";
        }
        dps_buf_repeat(out, " ", i ? grid->gap : 0);
        dps_text_style(out, !cells ? DPS_DIM : cells[i].alert ? DPS_ALERT : DPS_PLAIN);
        dps_text_fit(out, text, grid->widths[i], column->format ? DPS_RIGHT : DPS_LEFT);
    }
    dps_text_end_line(out);
    dps_layout_wrap(out, start, 2);
}

void dps_layout_table(struct dps_buf *out, const struct dps_result_table *result, bool all)
{
    size_t n_rows = dps_result_n_rows(result), n_shown = all ? n_rows : DPS_MIN(n_rows, ROWS_SHOWN);
    struct grid grid = { result };
    measure(&grid, n_shown);
    dps_buf_putc(out, '\n');
    size_t start = out->len;
    dps_text_style(out, DPS_HEADING);
    dps_text_put(out, result->title);
    dps_text_end_line(out);
    dps_layout_wrap(out, start, 2);
    put_row(out, &grid, NULL);
    for (size_t row = 0; row < n_shown; row++)
        put_row(out, &grid, dps_result_at(result, row, 0));
    if (n_shown < n_rows)
        dps_buf_printf(out, "and %zu more: see --all\n", n_rows - n_shown);
    start = out->len;
    if (result->note) {
        dps_text_style(out, DPS_DIM);
        dps_text_put(out, result->note);
        dps_text_end_line(out);
    }
    dps_layout_wrap(out, start, 0);
}
