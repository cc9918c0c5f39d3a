/* Lays out the tab of DOCA Flow. */
#include <stdio.h>

#include "render/text.h"
#include "render/units.h"
#include "view/top/doca_tab.h"

#define GAP 2
#define LEAST_WIDTH 39
#define MOST_WIDTH 76
#define GUIDE_WIDTH 2
#define LEAST_ROWS 3

static const char *const headings[] = { "D.Pkts", "D.Bytes", "T.Pkts", "T.Bytes" };

/* One port as it is drawn: lines of exactly 'width' columns. */
struct column {
    struct dps_doca_tab *doca;
    const struct dps_doca_column *port;
    bool has_cursor;
    int width, name_width, figure_widths[DPS_N_DOCA_FIGURES];
    size_t n_lines;
    struct dps_buf text;
    struct dps_slice rest; /* The lines of 'text' that are still to be shown. */
};

static const char *guide(bool is_branch, bool is_last)
{
    static const char *const guides[2][2][2] = { { { "| ", "  " }, { "+ ", "` " } },
                                                 { { "│ ", "  " }, { "├ ", "└ " } } };
    return guides[dps_text_unicode()][is_branch][is_last];
}

static void end_line(struct column *column)
{
    dps_text_style(&column->text, DPS_PLAIN);
    dps_buf_putc(&column->text, '\n');
    column->n_lines++;
}

static void put_title(struct column *column)
{
    const struct dps_doca_tab *doca = column->doca;
    const char *port = dps_pipe_label(column->port->own, DPS_DOCA_PORT);
    const char *pid = dps_pipe_label(column->port->own, DPS_DOCA_PID);
    char title[96];
    snprintf(title, sizeof title, "%s%.20s%s%.20s", *port ? "Port " : "All ports", port,
             *pid ? "  pid " : "", pid);
    dps_text_style(&column->text, DPS_HEADING);
    dps_text_fit(&column->text, title, column->width, DPS_LEFT);
    end_line(column);

    dps_text_style(&column->text, DPS_DIM);
    dps_text_fit(&column->text, "  Entry", GUIDE_WIDTH + column->name_width, DPS_LEFT);
    for (size_t i = 0; i < DPS_N_DOCA_FIGURES; i++) {
        dps_text_style(&column->text, i == doca->key ? DPS_BOLD : DPS_DIM);
        dps_text_fit(&column->text, headings[i], column->figure_widths[i], DPS_RIGHT);
    }
    end_line(column);
}

static void put_pipe_title(struct column *column, const struct dps_pipe *pipe, bool is_last,
                           bool is_cut, bool selected)
{
    char facts[96] = "";
    if (pipe->table == DPS_DOCA_PIPES)
        snprintf(facts, sizeof facts, " (%s%.20s)",
                 *dps_row_label(pipe->row, DPS_DOCA_ROOT) == 't' ? "root, " : "",
                 dps_row_label(pipe->row, DPS_DOCA_TYPE));
    size_t len = strlen(facts);
    if (is_cut)
        snprintf(facts + len, sizeof facts - len, " %s rows",
                 dps_human_exact(pipe->n_counters).text);

    const char *name =
        dps_pipe_is_real(pipe) ? dps_pipe_label(pipe, DPS_DOCA_PIPE) : "(in no pipe)";
    name = *name ? name : "(no name)";
    int room = column->width - GUIDE_WIDTH;
    int name_width = DPS_MIN(dps_text_width(name), DPS_MAX(room - dps_text_width(facts), room / 2));
    dps_buf_puts(&column->text, guide(true, is_last));
    dps_text_style(&column->text, selected ? DPS_SELECTED : DPS_ACCENT);
    dps_text_fit(&column->text, name, name_width, DPS_LEFT);
    dps_text_style(&column->text, selected ? DPS_SELECTED : DPS_DIM);
    dps_text_fit(&column->text, facts, room - name_width, DPS_LEFT);
    end_line(column);
}

/* Shows every digit of a figure if there is room, and else rounds it. */
static void put_figure(struct column *column, const struct dps_track *track,
                       enum dps_doca_figure figure, bool selected)
{
    uint64_t value;
    bool known = dps_doca_tab_figure(column->doca, track, figure, &value);
    struct dps_human text = dps_human_exact(value);
    if (dps_text_width(text.text) >= column->figure_widths[figure])
        text = dps_human_count((double)value);
    const char *sign = !track->present ? "-" : track->reset ? "reset" : "...";
    dps_text_style(&column->text, selected ? DPS_SELECTED : value ? DPS_PLAIN : DPS_DIM);
    dps_text_fit(&column->text, known ? text.text : sign, column->figure_widths[figure], DPS_RIGHT);
}

static void name_counter(const struct dps_row *row, int width, char *name, size_t size)
{
    enum dps_doca_kind kind = dps_doca_kind_of(row);
    const char *prefix = kind == DPS_DOCA_MISS     ? "miss"
                         : kind != DPS_DOCA_SHARED ? ""
                         : width >= 12             ? "shared "
                                                   : "sh ";
    snprintf(name, size, "%s%s", prefix, dps_row_label(row, DPS_DOCA_ENTRY));
}

static void put_row(struct column *column, const struct dps_track *track, bool is_last,
                    bool selected)
{
    char name[48];
    name_counter(track->state.row, column->name_width, name, sizeof name);
    dps_buf_puts(&column->text, guide(false, is_last));
    dps_text_style(&column->text, selected ? DPS_SELECTED : DPS_PLAIN);
    dps_text_fit(&column->text, name, column->name_width, DPS_LEFT);
    for (size_t i = 0; i < DPS_N_DOCA_FIGURES; i++)
        put_figure(column, track, i, selected);
    end_line(column);
}

/* Moves a window of 'size' as little as it takes to hold 'place', and not beyond 'count'. */
static size_t scroll(size_t first, size_t size, size_t place, size_t count)
{
    first = DPS_CLAMP(first, place + 1 - DPS_MIN(size, place + 1), place);
    return DPS_MIN(first, count - DPS_MIN(size, count));
}

static void put_pipe(struct column *column, size_t index, size_t quota)
{
    struct dps_doca_tab *doca = column->doca;
    const struct dps_pipe *pipe = column->port->pipes[index];
    bool is_last = doca->zoomed || index + 1 == column->port->n_pipes;
    bool has_cursor = column->has_cursor && index == doca->pipe;
    size_t n_rows = DPS_MIN(quota, pipe->n_counters), first = 0;
    if (has_cursor) {
        first = doca->first_row = scroll(doca->first_row, n_rows, doca->row, pipe->n_counters);
        doca->page_rows = n_rows;
    }
    put_pipe_title(column, pipe, is_last, n_rows < pipe->n_counters, has_cursor && !n_rows);
    if (!n_rows)
        return;
    struct dps_contender *contenders = doca->contenders.at + pipe->first;
    dps_rank_places(contenders, pipe->n_counters, first, first + n_rows);
    for (size_t i = first; i < first + n_rows; i++)
        put_row(column, dps_panel_track(doca->panel, contenders[i].index), is_last,
                has_cursor && i == doca->row);
}

static size_t count_lines(const struct column *column, size_t first, size_t end, size_t quota)
{
    size_t n_lines = 0;
    for (size_t i = first; i < end; i++)
        n_lines += 1 + DPS_MIN(quota, column->port->pipes[i]->n_counters);
    return n_lines;
}

/* Every pipe gets as many rows as all can have, and the column scrolls if a few each are too many.
 */
static void put_pipes(struct column *column, size_t height)
{
    struct dps_doca_tab *doca = column->doca;
    size_t n_pipes = column->port->n_pipes, first = 0;
    size_t quota = DPS_MIN(LEAST_ROWS, height - 1);
    if (doca->zoomed && n_pipes) {
        put_pipe(column, doca->pipe, height - 1);
        return;
    }
    while (quota < height &&
           count_lines(column, 0, DPS_MIN(n_pipes, height + 1), quota + 1) <= height)
        quota++;
    if (column->has_cursor && n_pipes) {
        first = scroll(doca->first_pipe, height, doca->pipe, n_pipes + height);
        while (first < doca->pipe && count_lines(column, first, doca->pipe + 1, quota) > height)
            first++;
        first = doca->first_pipe =
            count_lines(column, 0, DPS_MIN(n_pipes, height + 1), quota) <= height ? 0 : first;
    }
    for (size_t i = first, end = column->n_lines + height; i < n_pipes && column->n_lines < end;
         i++)
        put_pipe(column, i, quota);
}

static void divide_width(struct column *column)
{
    column->name_width = column->width - GUIDE_WIDTH;
    int each = (column->name_width - DPS_CLAMP(column->width / 5, 7, 12)) / DPS_N_DOCA_FIGURES;
    for (size_t i = 0; i < DPS_N_DOCA_FIGURES; i++) {
        column->figure_widths[i] = DPS_MAX(each, (int)strlen(headings[i]) + 1);
        column->name_width -= column->figure_widths[i];
    }
}

static void fill(struct column *column, size_t height)
{
    divide_width(column);
    put_title(column);
    for (size_t i = 0; !height && i < column->port->n_pipes; i++)
        put_pipe(column, i, SIZE_MAX);
    if (height > column->n_lines)
        put_pipes(column, height - column->n_lines);
    column->rest = dps_buf_slice(&column->text);
}

/* Puts the ports from 'first' on side by side. */
static void put_columns(struct dps_doca_tab *doca, size_t first, size_t n_columns, int width,
                        size_t height, struct dps_buf *out)
{
    struct column *columns = calloc(n_columns, sizeof *columns);
    out->failed |= !columns;
    if (!columns)
        return;
    int each = DPS_CLAMP((width + GAP) / (int)n_columns - GAP, LEAST_WIDTH, MOST_WIDTH);
    size_t n_lines = 0;
    for (size_t i = 0; i < n_columns; i++) {
        columns[i] = (struct column){ doca, &doca->columns.at[first + i],
                                      height && first + i == doca->column, each };
        fill(&columns[i], height);
        n_lines = height ?: DPS_MAX(n_lines, columns[i].n_lines);
    }
    for (size_t line = 0; line < n_lines; line++) {
        /* A line that starts with another style would keep it to its end. */
        dps_text_style(out, DPS_PLAIN);
        for (size_t i = 0; i < n_columns; i++) {
            dps_buf_put_slice(out, dps_slice_cut(&columns[i].rest, '\n'));
            dps_text_pad(out, GAP + (line < columns[i].n_lines ? 0 : each));
        }
        dps_text_end_line(out);
    }
    for (size_t i = 0; i < n_columns; i++)
        dps_scratch_free(&columns[i].text, out);
    free(columns);
}

static void draw(const struct dps_tab *tab, struct dps_buf *out)
{
    struct dps_doca_tab *doca = tab->state;
    int width = tab->width;
    size_t height = tab->height;
    out->failed |= !dps_doca_tab_follow(tab);
    size_t n_all = doca->columns.n;
    size_t n_fitting = doca->zoomed ? 1 : (size_t)DPS_MAX((width + GAP) / (LEAST_WIDTH + GAP), 1);
    if (!n_all) {
        dps_text_style(out, DPS_DIM);
        dps_buf_puts(out, "(no program has started a port)");
        dps_buf_repeat(out, "\n", (int)DPS_MAX(height, 1));
    } else if (height) {
        doca->first_column = scroll(doca->first_column, n_fitting, doca->column, n_all);
        put_columns(doca, doca->first_column, DPS_MIN(n_fitting, n_all), width, height, out);
    }
    for (size_t first = 0; !height && first < n_all; first += n_fitting) {
        dps_buf_puts(out, first ? "\n" : "");
        put_columns(doca, first, DPS_MIN(n_fitting, n_all - first), width, 0, out);
    }
}

/* Says where the cursor is, with every digit of its row. */
static void put_status(const struct dps_tab *tab, struct dps_buf *out)
{
    const struct dps_doca_tab *doca = tab->state;
    const struct dps_pipe *pipe = dps_doca_tab_pipe(doca);
    dps_text_style(out, DPS_DIM);
    if (doca->columns.n)
        dps_buf_printf(out, "column %zu/%zu", doca->column + 1, doca->columns.n);
    if (!pipe || !pipe->n_counters)
        return;
    const struct dps_track *track =
        dps_panel_track(doca->panel, doca->contenders.at[pipe->first + doca->row].index);
    dps_buf_printf(out, "  row %s/%s", dps_human_exact(doca->row + 1).text,
                   dps_human_exact(pipe->n_counters).text);
    uint64_t packets, bytes;
    if (dps_doca_tab_figure(doca, track, DPS_TOTAL_PACKETS, &packets) &&
        dps_doca_tab_figure(doca, track, DPS_TOTAL_BYTES, &bytes))
        dps_buf_printf(out, "  %s packets  %s bytes", dps_human_exact(packets).text,
                       dps_human_exact(bytes).text);
    char name[48];
    name_counter(track->state.row, MOST_WIDTH, name, sizeof name);
    dps_buf_puts(out, dps_doca_kind_of(track->state.row) == DPS_DOCA_OF_ENTRY ? "  entry " : "  ");
    dps_text_put(out, name);
}

const struct dps_tab_layout dps_doca_layout = {
    .draw = draw,
    .put_status = put_status,
    .take_key = dps_doca_tab_take_key,
    .key_hints = { { "<>", "port" },
                   { "n", "pipe" },
                   { "Enter", "zoom" },
                   { "s", "sort" },
                   { "/", "search" } },
};
