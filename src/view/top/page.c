#include "view/top/page.h"

#include "metric/format.h"
#include "render/wrap.h"
#include "view/chart/measure.h"
#include "view/top/cell.h"
#include "view/top/graph.h"
#include "view/top/overview.h"

#define METRIC_WIDTH 30
#define FIGURE_WIDTH 12

static void add_line(struct dps_page *page, struct dps_top_line line)
{
    page->out_of_memory |= !dps_array_push(&page->lines, line);
}

/* On a screen, where lines are scarce, a title is enough to set a table off from the one above. */
static void add_title(struct dps_page *page, const struct dps_grid *grid, bool is_needed)
{
    bool has_title = is_needed && grid->panel->intervals.table->title;
    if (page->lines.n && !(has_title && page->opts.interactive))
        add_line(page, (struct dps_top_line){ DPS_LINE_BLANK });
    if (has_title)
        add_line(page, (struct dps_top_line){ DPS_LINE_TITLE, .grid = grid });
}

/* Room for a grid for each panel has been reserved. */
static struct dps_grid *add_grid(struct dps_page *page, const struct dps_panel *panel)
{
    struct dps_grid *grid = &page->grids.at[page->grids.n++];
    *grid = (struct dps_grid){ page->live, panel, page->view->notation };
    page->out_of_memory |= !dps_rows_rank(&grid->rows, page->live, panel, page->view);
    return grid;
}

static void add_rows(struct dps_page *page, struct dps_grid *grid)
{
    page->out_of_memory |= !dps_grid_fit(grid, page->view, &page->opts);
    add_line(page, (struct dps_top_line){ DPS_LINE_GRID_HEADING, .grid = grid });
    for (unsigned i = 0; i < grid->rows.n; i++)
        add_line(page, (struct dps_top_line){ DPS_LINE_ROW, i, grid, grid->rows.at[i].track });
    if (!grid->rows.n)
        add_line(page, (struct dps_top_line){ DPS_LINE_EMPTY });
}

static void add_metrics(struct dps_page *page, const struct dps_grid *grid,
                        const struct dps_track *track, const char *search)
{
    const struct dps_table *table = grid->panel->intervals.table;
    add_line(page, (struct dps_top_line){ DPS_LINE_LIST_HEADING, .grid = grid });
    for (unsigned i = 0; i < table->n_metrics; i++) {
        if (strcasestr(table->metrics[i].name, search))
            add_line(page, (struct dps_top_line){ DPS_LINE_METRIC, i, grid, track });
    }
}

static void build_tab(struct dps_page *page)
{
    size_t n_tables = 0;
    DPS_EACH (panel, &page->live->panels) {
        const struct dps_table *table = (*panel)->intervals.table;
        if (!dps_view_shows(page->view, table->source) || table->annotates)
            continue;
        n_tables++;
        if ((*panel)->intervals.states.n || table->flags & DPS_TABLE_MAIN)
            add_grid(page, *panel);
    }
    DPS_EACH (grid, &page->grids) {
        const struct dps_panel *panel = grid->panel;
        add_title(page, grid, n_tables > 1);
        if (panel->intervals.table->n_labels || !panel->intervals.states.n)
            add_rows(page, grid);
        else
            add_metrics(page, grid, dps_panel_track(panel, 0), page->view->search);
    }
    if (!page->grids.n)
        add_line(page, (struct dps_top_line){ DPS_LINE_EMPTY });
}

static void build_overview(struct dps_page *page)
{
    DPS_EACH (panel, &page->live->panels) {
        const struct dps_table *table = (*panel)->intervals.table;
        if (table->flags & DPS_TABLE_MAIN || table->n_columns)
            add_grid(page, *panel);
    }
    struct dps_overview overview = { &page->grids, page->height, &page->left_out };
    bool has_titles = dps_overview_choose(&overview);
    page->out_of_memory |= overview.out_of_memory;

    int name_width = 0;
    for (size_t i = 0; i < page->grids.n; i++) {
        page->out_of_memory |= !dps_grid_fit(&page->grids.at[i], page->view, &page->opts);
        name_width = DPS_MAX(name_width, dps_grid_name_width(&page->grids.at[i]));
    }
    page->opts.name_width = DPS_MIN(name_width, page->opts.width / 4);
    for (size_t i = 0; i < page->grids.n; i++) {
        if (has_titles)
            add_title(page, &page->grids.at[i], true);
        add_rows(page, &page->grids.at[i]);
    }
    if (page->left_out.len)
        add_line(page, (struct dps_top_line){ DPS_LINE_LEFT_OUT });
}

static void add_detail(struct dps_page *page, const struct dps_panel *panel,
                       const struct dps_track *track)
{
    struct dps_grid *grid = &page->grids.at[page->grids.n++];
    *grid = (struct dps_grid){ .live = page->live, .panel = panel };
    dps_put_labels(&page->labels, panel->intervals.table, track->state.row, page->opts.width);
    dps_text_end_line(&page->labels);
    dps_wrap_since(&page->labels, 0, page->opts.width, 0);
    for (unsigned i = 0; i + 1 < page->labels.len; i++) {
        if (!i || page->labels.data[i - 1] == '\n')
            add_line(page, (struct dps_top_line){ DPS_LINE_LABELS, i, grid, track });
    }
    for (unsigned i = 0; i < page->live->panels.n; i++) {
        if (dps_panel_annotates(page->live->panels.at[i], panel->intervals.table))
            add_line(page, (struct dps_top_line){ DPS_LINE_NOTES, i, grid, track });
    }
    add_metrics(page, grid, track, "");
}

static void build_detail(struct dps_page *page)
{
    struct dps_row_name name = page->view->detail;
    DPS_EACH (panel, &page->live->panels) {
        const struct dps_intervals *rows = &(*panel)->intervals;
        for (size_t i = 0; rows->table == name.table && i < rows->states.n; i++) {
            if (rows->states.at[i]->row->id == name.id) {
                add_detail(page, *panel, dps_panel_track(*panel, i));
                return;
            }
        }
    }
    add_line(page, (struct dps_top_line){ DPS_LINE_EMPTY });
}

bool dps_page_build(struct dps_page *page)
{
    if (!dps_array_reserve(&page->grids, page->live->panels.n))
        return false;
    if (page->view->detail.table)
        build_detail(page);
    else if (page->view->source)
        build_tab(page);
    else
        build_overview(page);
    return !page->out_of_memory && !page->labels.failed && !page->left_out.failed;
}

void dps_page_free(struct dps_page *page)
{
    for (size_t i = 0; i < page->grids.n; i++)
        dps_grid_free(&page->grids.at[i]);
    dps_array_free(&page->grids);
    dps_array_free(&page->lines);
    dps_buf_free(&page->labels);
    dps_buf_free(&page->left_out);
}

static void put_metric(const struct dps_page *page, const struct dps_top_line *line,
                       struct dps_buf *out)
{
    const struct dps_panel *panel = line->grid->panel;
    struct dps_column column = dps_metric_column(panel->intervals.table, line->index);
    dps_text_fit(out, column.heading, METRIC_WIDTH, DPS_LEFT);
    dps_put_value(out, panel, line->track, &column, page->view->notation | DPS_RATE_PER_SECOND,
                  FIGURE_WIDTH);
    if (dps_column_counts(panel->intervals.table, &column))
        dps_put_total(out, panel, line->track, &column, FIGURE_WIDTH);
    else
        dps_text_pad(out, FIGURE_WIDTH);
    if (!page->opts.interactive)
        return;

    struct dps_trend trend;
    dps_trend_read(&trend, panel, line->track, &column,
                   page->opts.width - METRIC_WIDTH - 2 * FIGURE_WIDTH - 2);
    dps_buf_puts(out, "  ");
    dps_trend_draw(out, &trend, 0, 1);
}

static void put_notes(const struct dps_page *page, const struct dps_top_line *line,
                      struct dps_buf *out)
{
    const struct dps_table *table = line->grid->panel->intervals.table;
    const struct dps_panel *notes = page->live->panels.at[line->index];
    struct dps_buf text = { 0 };
    if (!*dps_cell_notes(notes, table, line->track->state.row, &text))
        dps_buf_putc(&text, '-');
    dps_put_age(&text, page->live, notes);
    dps_put_pair(out, dps_notes_name(notes, table), dps_buf_str(&text));
    dps_buf_free(&text);
}

static const char *why_empty(const struct dps_view *view)
{
    if (view->detail.table)
        return "It is not there at this time.  Esc goes back.";
    return *view->search ? "(none matches the search)" : "(none)";
}

void dps_page_put_line(const struct dps_page *page, const struct dps_top_line *line,
                       struct dps_buf *out)
{
    switch (line->kind) {
    case DPS_LINE_BLANK:
        break;
    case DPS_LINE_EMPTY:
        dps_text_style(out, DPS_DIM);
        dps_buf_puts(out, why_empty(page->view));
        break;
    case DPS_LINE_TITLE:
        dps_text_style(out, DPS_ACCENT);
        dps_text_put_cut(out, dps_table_title(line->grid->panel->intervals.table),
                         page->opts.width);
        break;
    case DPS_LINE_LEFT_OUT:
        dps_text_style(out, DPS_DIM);
        dps_text_put_cut(out, page->left_out.data, page->opts.width);
        break;
    case DPS_LINE_GRID_HEADING:
        dps_grid_put_heading(line->grid, out);
        break;
    case DPS_LINE_ROW:
        dps_grid_put_row(line->grid, line->track, out);
        break;
    case DPS_LINE_LABELS:
        dps_buf_add(out, page->labels.data + line->index,
                    strcspn(page->labels.data + line->index, "\n"));
        break;
    case DPS_LINE_NOTES:
        put_notes(page, line, out);
        break;
    case DPS_LINE_LIST_HEADING:
        dps_text_style(out, DPS_HEADING);
        dps_buf_printf(out, "%-*s%*s%*s", METRIC_WIDTH, "METRIC", FIGURE_WIDTH, "NOW", FIGURE_WIDTH,
                       "TOTAL");
        break;
    case DPS_LINE_METRIC:
        put_metric(page, line, out);
        break;
    }
}

const struct dps_top_line *dps_page_selection(const struct dps_page *page)
{
    size_t cursor = page->view->cursor;
    bool selected = cursor < page->lines.n && dps_line_selectable(&page->lines.at[cursor]);
    return selected ? &page->lines.at[cursor] : NULL;
}

bool dps_line_column(const struct dps_page *page, const struct dps_top_line *line,
                     struct dps_column *column)
{
    const struct dps_table *table = line->grid->panel->intervals.table;
    if (line->kind == DPS_LINE_METRIC) {
        *column = dps_metric_column(table, line->index);
        return true;
    }
    size_t key = dps_view_order(page->view, table).key;
    if (table->n_columns)
        *column = table->columns[key < table->n_columns ? key : 0];
    return table->n_columns != 0;
}
