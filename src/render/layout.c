#include "render/layout.h"

#include "render/text.h"

#define ROWS_SHOWN 12

struct grid {
    const struct dps_result_table *result;
    int widths[64];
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
    dps_wrap_since(out, start, DPS_PAGE_WIDTH, 2);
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
    dps_wrap_since(out, start, DPS_PAGE_WIDTH, 2);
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
    dps_wrap_since(out, start, DPS_PAGE_WIDTH, 0);
}
