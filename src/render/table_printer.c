#include "render/table_printer.h"

#include <math.h>

#include "render/json.h"
#include "render/markup.h"
#include "render/wrap.h"

#define MAX_UNFOLDED_ROWS 24

/* Columns move closer together rather than leave less than this to the first one. */
#define MIN_NAME_WIDTH 12

/* 'room' holds the text if that has to be formatted here. */
static const char *text_of(const struct dps_result_column *column,
                           const struct dps_result_cell *cell, struct dps_human *room)
{
    if (cell->text || !column->format)
        return cell->text ?: "";
    *room = isfinite(cell->number) ? column->format(cell->number) : (struct dps_human){ "-" };
    return room->text;
}

struct text_line {
    const struct dps_table_printer *printer;
    int used;         /* The columns that are filled. */
    int column_start; /* Where the next cell belongs, unless earlier ones have overflowed. */
    bool may_break;   /* The last cell is DPS_OVERFLOW_BREAK. */
    bool after_number;
    bool is_too_long;
    int hanging_indent;
};

static void put_paragraph(const struct dps_table_printer *printer, enum dps_style style, int indent,
                          int hanging_indent, const char *text)
{
    size_t start = printer->out->len;
    dps_text_pad(printer->out, indent);
    dps_text_put_styled(printer->out, style, text);
    dps_text_end_line(printer->out);
    dps_wrap_since(printer->out, start, printer->width, hanging_indent);
}

/* Writes the blanks that precede a cell whose text is 'width' columns wide. */
static void move_to_cell(struct text_line *line, const struct dps_result_column *column, int width)
{
    const struct dps_table_printer *printer = line->printer;
    int gap = !line->column_start ? 0 : 1 + printer->is_roomy;
    line->column_start += line->after_number && !column->format ? 2 : gap;
    int start = line->column_start + (column->format ? column->width - width : 0);
    if (gap && start < line->used + gap && line->may_break) {
        dps_text_end_line(printer->out);
        line->used = 0;
    } else if (gap && start < line->used + gap) {
        start = line->used + (column->format ? gap : 2);
    }
    dps_text_pad(printer->out, start - line->used);
    line->used = DPS_MAX(start, line->used);
    line->column_start += column->width;
    line->may_break = column->overflow == DPS_OVERFLOW_BREAK;
    line->after_number = column->format;
}

static void put_text_cell(struct text_line *line, const struct dps_result_column *column,
                          const char *text)
{
    const struct dps_table_printer *printer = line->printer;
    bool is_last = column == &printer->table.columns[printer->table.n_fields - 1];
    int width = dps_text_width(text), limit = column->width;
    move_to_cell(line, column, width);
    if (column->overflow == DPS_OVERFLOW_WRAP)
        line->hanging_indent = DPS_MIN(line->used, printer->width / 2) + 2;
    if (is_last)
        limit = printer->width ? DPS_MAX(printer->width - line->used, limit) : width;
    if (column->overflow == DPS_OVERFLOW_CUT)
        width = dps_text_put_cut(printer->out, text, limit);
    else
        dps_text_put(printer->out, text);
    line->used += width;
    line->is_too_long |=
        width && line->used > printer->width && column->overflow != DPS_OVERFLOW_CUT;
}

/* 'cells' is NULL for the line of headings, which is left out if they are all empty. */
static void put_text_row(const struct dps_table_printer *printer,
                         const struct dps_result_cell *cells)
{
    const struct dps_result_table *table = &printer->table;
    struct dps_buf *out = printer->out;
    struct text_line line = { .printer = printer, .used = cells ? printer->indent : 0 };
    size_t start = out->len;
    dps_text_pad(out, line.used);
    for (size_t i = 0; i < table->n_fields; i++) {
        const struct dps_result_column *column = &table->columns[i];
        if (!column->heading || column->overflow == DPS_OVERFLOW_OWN_LINE)
            continue;
        struct dps_result_cell heading = { column->heading,
                                           .style = table->title ? DPS_DIM : DPS_HEADING };
        const struct dps_result_cell *cell = cells ? &cells[i] : &heading;
        struct dps_human room;
        dps_text_style(out, cell->alert ? DPS_ALERT : cell->style ?: column->style);
        put_text_cell(&line, column, cell->is_escaped ? "" : text_of(column, cell, &room));
        dps_buf_puts(out, cell->is_escaped ? cell->text : "");
    }
    dps_text_end_line(out);
    if (out->len == start + 1)
        out->len = start;
    if (line.is_too_long)
        dps_wrap_since(out, start, printer->width, line.hanging_indent ?: 2);
}

static void put_text_lines(const struct dps_table_printer *printer,
                           const struct dps_result_cell *cells)
{
    for (size_t i = 0; i < printer->table.n_fields; i++) {
        const struct dps_result_column *column = &printer->table.columns[i];
        if (column->overflow == DPS_OVERFLOW_OWN_LINE && cells[i].text && !cells[i].repeats)
            put_paragraph(printer, column->style, column->width, column->width + 4, cells[i].text);
        if (!i)
            put_text_row(printer, cells);
    }
}

static void put_head(struct dps_table_printer *printer)
{
    const struct dps_result_table *table = &printer->table;
    const struct dps_result_column *end = table->columns + table->n_fields;
    struct dps_buf *out = printer->out;
    if (printer->format == DPS_AS_TEXT) {
        dps_buf_puts(out, printer->is_at_top ? "" : "\n");
        printer->is_at_top = false;
        if (table->title)
            put_paragraph(printer, DPS_HEADING, 0, 4, table->title);
        put_text_row(printer, NULL);
    } else if (printer->format == DPS_AS_MARKDOWN) {
        dps_markdown_put(out, "\n## ", table->title, "\n\n|");
        for (const struct dps_result_column *column = table->columns; column < end; column++) {
            if (column->heading)
                dps_markdown_put(out, " ", column->heading, " |");
        }
        dps_buf_puts(out, "\n|");
        for (const struct dps_result_column *column = table->columns; column < end; column++) {
            if (column->heading)
                dps_buf_puts(out, column->format ? "--:|" : "---|");
        }
        dps_buf_putc(out, '\n');
    } else if (printer->format == DPS_AS_HTML) {
        dps_html_put(out, printer->is_folded ? "<details><summary>" : "<details open><summary>",
                     table->title, "</summary><div class=\"scroll\"><table><thead><tr>");
        for (const struct dps_result_column *column = table->columns; column < end; column++) {
            if (column->heading)
                dps_html_put(out, column->format ? "<th>" : "<th class=\"text\">", column->heading,
                             "");
        }
        dps_buf_puts(out, "</thead><tbody>\n");
    }
}

static void put_markup_row(const struct dps_table_printer *printer,
                           const struct dps_result_cell *cells)
{
    struct dps_buf *out = printer->out;
    bool is_html = printer->format == DPS_AS_HTML;
    dps_buf_puts(out, !is_html ? "|" : cells->repeats ? "<tr class=\"same\">" : "<tr>");
    for (size_t i = 0; i < printer->table.n_fields; i++) {
        const struct dps_result_column *column = &printer->table.columns[i];
        const struct dps_result_cell *cell = &cells[i];
        if (!column->heading)
            continue;
        struct dps_human room;
        const char *text = text_of(column, cell, &room);
        if (!is_html) {
            dps_markdown_put(out, " ", text, " |");
            continue;
        }
        dps_buf_puts(out, column->format ? "<td>" : "<td class=\"text\">");
        if (cell->link)
            dps_html_put(out, "<a href=\"#", cell->link, "\">");
        dps_html_put(out, cell->alert ? "<strong>" : "", cell->repeats ? "" : text,
                     cell->alert ? "</strong>" : "");
        dps_buf_puts(out, cell->link ? "</a>" : "");
    }
    dps_buf_putc(out, '\n');
}

static void put_json_row(const struct dps_table_printer *printer,
                         const struct dps_result_cell *cells)
{
    struct dps_buf *out = printer->out;
    /* The buffer may have been drained after the last row, and so cannot tell if a comma is due. */
    dps_buf_puts(out, printer->n_rows > 1 ? ",\n" : "\n");
    dps_json_open(out, NULL, '{');
    for (size_t i = 0; i < printer->table.n_fields; i++) {
        const struct dps_result_column *column = &printer->table.columns[i];
        const struct dps_result_cell *cell = &cells[i];
        if (!column->key || (cell->json && !*cell->json))
            continue;
        if (cell->json) {
            dps_json_key(out, column->key);
            dps_buf_puts(out, cell->json);
        } else if (!column->format) {
            dps_json_string(out, column->key, cell->text);
        } else if (column->format == dps_result_flag) {
            dps_json_bool(out, column->key, cell->number != 0);
        } else if (cell->exact < 0) {
            dps_json_i64(out, column->key, (int64_t)cell->exact);
        } else if (cell->exact) {
            dps_json_u64(out, column->key, (uint64_t)cell->exact);
        } else {
            dps_json_double(out, column->key, cell->number);
        }
    }
    dps_json_close(out, '}');
}

void dps_print_row(struct dps_table_printer *printer, const struct dps_result_cell *cells)
{
    if (!printer->n_rows++)
        put_head(printer);
    if (printer->max_rows && printer->n_rows > printer->max_rows)
        return;
    if (printer->format == DPS_AS_TEXT)
        put_text_lines(printer, cells);
    else if (printer->format == DPS_AS_JSON)
        put_json_row(printer, cells);
    else
        put_markup_row(printer, cells);
}

void dps_print_note(const struct dps_table_printer *printer, const char *note)
{
    if (printer->format == DPS_AS_TEXT)
        put_paragraph(printer, DPS_DIM, 0, 0, note);
    else if (printer->format == DPS_AS_MARKDOWN)
        dps_markdown_put(printer->out, "\n", note, "\n");
    else if (printer->format == DPS_AS_HTML)
        dps_html_put(printer->out, "<p class=\"note\">", note, "</p>\n");
}

void dps_print_table_end(struct dps_table_printer *printer)
{
    if (!printer->n_rows)
        return;
    bool is_html = printer->format == DPS_AS_HTML;
    dps_buf_puts(printer->out, is_html ? "</tbody></table></div>\n" : "");
    if (printer->max_rows && printer->n_rows > printer->max_rows) {
        struct dps_human more = dps_human_more(printer->n_rows - printer->max_rows);
        dps_print_note(printer, dps_human_printf("%s%s", more.text, printer->more_hint ?: "").text);
    }
    if (printer->table.note)
        dps_print_note(printer, printer->table.note);
    dps_buf_puts(printer->out, is_html ? "</details>\n" : "");
    printer->n_rows = 0;
}

/* Copies the table's columns, with widths that fit 'n_rows'.  The first gets what others leave. */
static void measure(struct dps_table_printer *printer, struct dps_result_column *columns,
                    size_t n_rows)
{
    const struct dps_result_table *table = &printer->table;
    int others = 0, n_gaps = 0;
    for (size_t i = 0; i < table->n_fields; i++) {
        columns[i] = table->columns[i];
        if (!columns[i].heading)
            continue;
        int width = dps_text_width(columns[i].heading);
        for (size_t row = 0; row < n_rows; row++) {
            const struct dps_result_cell *cell = &table->cells.at[row * table->n_fields + i];
            width = DPS_MAX(width,
                            dps_text_width(text_of(&columns[i], cell, &(struct dps_human){ 0 })));
        }
        columns[i].width = width;
        others += i ? width : 0;
        n_gaps += i > 0;
    }
    int room = (printer->width ?: INT16_MAX) - others;
    printer->is_roomy = 2 * n_gaps + DPS_MIN(columns->width, MIN_NAME_WIDTH) <= room;
    columns->width = DPS_CLAMP(room - (1 + printer->is_roomy) * n_gaps, 1, columns->width);
    columns->overflow = DPS_OVERFLOW_BREAK;
}

void dps_print_table(const struct dps_table_printer *printer, const struct dps_result_table *table)
{
    struct dps_result_column *columns = calloc(table->n_fields, sizeof *columns);
    printer->out->failed |= !columns;
    if (!columns)
        return;
    size_t n_rows = table->cells.n / table->n_fields;
    struct dps_table_printer stream = *printer;
    stream.table = *table;
    stream.is_folded = n_rows > MAX_UNFOLDED_ROWS;
    if (stream.format == DPS_AS_TEXT) {
        measure(&stream, columns, DPS_MIN(n_rows, stream.max_rows ?: SIZE_MAX));
        stream.table.columns = columns;
    }
    if (stream.format == DPS_AS_JSON)
        dps_json_open(stream.out, table->key, '[');
    for (size_t row = 0; row < n_rows; row++)
        dps_print_row(&stream, &table->cells.at[row * table->n_fields]);
    dps_print_table_end(&stream);
    if (stream.format == DPS_AS_JSON)
        dps_json_close(stream.out, ']');
    free(columns);
}
