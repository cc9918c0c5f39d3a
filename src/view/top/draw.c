/* Composes the screen: title, tabs, the page, a graph of the selection, a status line, the keys. */
#include <limits.h>
#include <math.h>

#include "metric/format.h"
#include "view/chart/measure.h"
#include "view/top/cell.h"
#include "view/top/findings_tab.h"
#include "view/top/graph.h"
#include "view/top/session.h"

#define MIN_GRAPH_LINES 5
#define MAX_GRAPH_LINES 18
#define MIN_LIST_LINES 4
#define ROOMY_BODY 32
#define OVERVIEW "overview"
#define WARNING_SHOWN_NS (10 * DPS_SECOND)

static const char *const help_text[] = {
    "Keys",
    "Tab, 0-9, f   choose a tab; findings    Up, Down, PgUp, PgDn, g, G   move",
    "Enter         all metrics of the row    Esc    go back, or clear the search",
    "s, S          next, previous sort key   r      reverse the order",
    "/             search                    t, b   totals; bits instead of bytes",
    "Space, p      pause                     q      quit",
    "<  >          another port, if many     n, N   next, previous table or pipe",
    "",
    "In a replay",
    "Left, Right   one sample back, on       Home, End   the start, the end",
    "[  ]          10 s back, on             {  }        5 min back, on",
    ":             go to a time              -  +        slower, faster",
    "",
    "Signs",
    "...           a rate needs one more sample",
    "-             no value: unknown, which is not zero",
    "~1.20k        an estimate: the event was counted for a part of the time",
    "reset         the counter went down, so this interval has no rate",
    "Totals are the counters as the kernel has them. CPU time is a share of one core.",
    "A trend has a bar a sample and a scale of its own; _ is zero, blank is a gap.",
};

static void put_own_cost(const struct dps_live *live, struct dps_buf *out)
{
    const struct dps_panel *panel;
    size_t metric;
    if (dps_live_find(live, DPS_METRIC_OWN_CPU, &panel, &metric)) {
        struct dps_column column = dps_metric_column(panel->intervals.table, metric);
        double rate = dps_panel_value(panel, dps_panel_track(panel, 0), &column, 0);
        dps_text_style(out, DPS_DIM);
        if (!isnan(rate))
            dps_buf_printf(out, "  own CPU %s", dps_human_share(rate / 1e9).text);
    }
    if (dps_live_find(live, DPS_METRIC_MISSED, &panel, &metric)) {
        uint64_t n_missed = dps_panel_track(panel, 0)->last[metric].raw;
        dps_text_style(out, DPS_ALERT);
        if (n_missed)
            dps_buf_printf(out, "  %s missed", dps_human_exact(n_missed).text);
    }
}

static void put_position(const struct dps_session *session, struct dps_buf *out)
{
    const struct dps_span *span = &session->opts.tape->span;
    dps_buf_printf(out, "  %s of %s",
                   dps_human_ns((double)(session->live->tick_ns - span->start_ns)).text,
                   dps_human_ns((double)(span->end_ns - span->start_ns)).text);
    if (session->speed > 1)
        dps_buf_printf(out, "  x%d", session->speed);
}

static void put_state(const struct dps_session *session, struct dps_buf *out)
{
    const struct dps_feed *feed = session->opts.feed;
    int64_t silent_ns = dps_now_ns() - feed->last_tick_ns;
    bool stale = !session->opts.tape && silent_ns > 2 * session->opts.interval_ns + DPS_SECOND;
    const char *state = session->opts.tape ? "replay" : "live";
    if (feed->paused)
        state = session->replay.ended ? " END " : " PAUSED ";

    dps_buf_puts(out, "  ");
    dps_text_style(out, feed->paused ? DPS_SELECTED : stale ? DPS_ALERT : DPS_GRAPH);
    if (!feed->last_tick_ns && !session->opts.tape)
        dps_buf_puts(out, "NO DATA");
    else if (stale && !feed->paused)
        dps_buf_printf(out, "STALE for %s", dps_human_ns((double)silent_ns).text);
    else
        dps_buf_puts(out, state);
    dps_text_style(out, DPS_PLAIN);
}

static void put_title(const struct dps_session *session, struct dps_buf *out)
{
    const char *host = session->opts.host;
    dps_text_style(out, DPS_BOLD);
    dps_buf_puts(out, "dpscope ");
    dps_text_fit(out, host, DPS_MIN(dps_text_width(host), session->width / 5), DPS_LEFT);
    dps_text_style(out, DPS_PLAIN);
    put_state(session, out);

    int64_t unix_ns = session->live->span.end_unix_ns;
    if (session->opts.tape) {
        dps_buf_printf(out, "  %s", dps_human_time(unix_ns, "%F %T").text);
        if (session->opts.interval_ns < DPS_SECOND)
            dps_buf_printf(out, ".%03d", (int)(llabs(unix_ns) % DPS_SECOND / DPS_MS));
        put_position(session, out);
    } else if (unix_ns) {
        dps_buf_printf(out, "  %s  every %s", dps_human_time(unix_ns, "%T").text,
                       dps_human_ns((double)session->opts.interval_ns).text);
        put_own_cost(session->live, out);
    }
    dps_text_end_line(out);
}

/* The room that a tab's brackets and its digit take. */
#define TAB_FRAME_WIDTH ((int)strlen("[1 ]"))

static int tab_width(const char *name)
{
    return dps_text_width(name ?: OVERVIEW) + TAB_FRAME_WIDTH;
}

/* Returns the end of the tabs from 'first' on that fit into 'width', beside the signs for more. */
static size_t fit_tabs(const struct dps_tabs *tabs, size_t first, int width)
{
    int used = (first > 0) + tab_width(tabs->names[first]);
    size_t end = first + 1;
    for (; end < tabs->n && used + tab_width(tabs->names[end]) + (end + 1 < tabs->n) <= width;
         end++)
        used += tab_width(tabs->names[end]);
    return end;
}

/* A bar that is too long scrolls, so that it shows the current tab and the one after it.  A name
 * that is too long by itself is cut, to leave room for the signs. */
static void put_tabs(const struct dps_tabs *tabs, int width, struct dps_buf *out)
{
    size_t current = tabs->current < tabs->n ? tabs->current : 0, first = 0;
    while (first < current && fit_tabs(tabs, first, width) < DPS_MIN(current + 2, tabs->n))
        first++;
    size_t end = fit_tabs(tabs, first, width);
    int room = DPS_MAX(width - TAB_FRAME_WIDTH - (first > 0) - (end < tabs->n), 1);
    dps_text_style(out, DPS_PLAIN);
    dps_buf_puts(out, first ? "<" : "");
    for (size_t i = first; i < end; i++) {
        const char *name = tabs->names[i] ?: OVERVIEW;
        dps_text_style(out, i == tabs->current ? DPS_SELECTED : DPS_PLAIN);
        dps_buf_printf(out, "%c%zu ", i == tabs->current ? '[' : ' ',
                       i < DPS_NUMBERED_TABS ? i + 1 : 0);
        dps_text_fit(out, name, DPS_MIN(dps_text_width(name), room), DPS_LEFT);
        dps_buf_putc(out, i == tabs->current ? ']' : ' ');
        dps_text_style(out, DPS_PLAIN);
    }
    dps_buf_puts(out, end < tabs->n ? ">" : "");
    dps_text_end_line(out);
}

static void put_help(int height, struct dps_buf *out)
{
    for (int i = 0; i < height; i++) {
        const char *line = i < (int)DPS_COUNT(help_text) ? help_text[i] : "";
        bool heading = *line && (i == 0 || !*help_text[i - 1]);
        dps_text_style(out, heading ? DPS_HEADING : DPS_PLAIN);
        dps_buf_puts(out, line);
        dps_text_end_line(out);
    }
}

/* When scrolled, the top line is covered by its table's heading, so the cursor must stay below it.
 */
static void scroll_to_cursor(struct dps_view *view, const struct dps_page *page, size_t height)
{
    size_t first_choice = 0;
    while (first_choice < view->cursor && !dps_line_selectable(&page->lines.at[first_choice]))
        first_choice++;
    if (view->cursor <= view->scroll || view->cursor == first_choice)
        view->scroll = view->cursor == first_choice ? 0 : view->cursor - 1;
    if (view->cursor >= view->scroll + height)
        view->scroll = view->cursor + 1 - height;
    view->scroll = DPS_MIN(view->scroll, page->lines.n - DPS_MIN(page->lines.n, height));
}

static void put_lines(struct dps_view *view, const struct dps_page *page, size_t height,
                      struct dps_buf *out)
{
    scroll_to_cursor(view, page, height);
    for (size_t i = view->scroll; i < view->scroll + height; i++) {
        struct dps_top_line line =
            i < page->lines.n ? page->lines.at[i] : (struct dps_top_line){ 0 };
        if (i == view->cursor && dps_line_selectable(&line))
            dps_text_style(out, DPS_SELECTED);
        else if (i == view->scroll && dps_line_selectable(&line))
            line.kind = line.kind == DPS_LINE_ROW ? DPS_LINE_GRID_HEADING : DPS_LINE_LIST_HEADING;
        dps_page_put_line(page, &line, out);
        dps_buf_putc(out, '\n');
    }
}

/* Names the tables that have no row on the screen: those below it, or else those above. */
static void put_unseen(const struct dps_page *page, size_t height, struct dps_buf *out)
{
    const struct dps_grid *first = NULL, *last = NULL;
    size_t scroll = page->view->scroll;
    for (size_t i = scroll; i < DPS_MIN(scroll + height, page->lines.n); i++) {
        if (dps_line_selectable(&page->lines.at[i])) {
            last = page->lines.at[i].grid;
            first = first ?: last;
        }
    }
    const struct dps_grid *end = page->grids.at + page->grids.n;
    size_t n_below = page->lines.n - DPS_MIN(scroll + height, page->lines.n);
    const struct dps_grid *from = !n_below ? page->grids.at : last ? last + 1 : end;
    const struct dps_grid *to = n_below ? end : first ?: from;

    struct dps_buf text = { 0 };
    dps_buf_printf(&text, "%s %s", dps_human_counted(n_below ?: scroll, "more line").text,
                   n_below ? "below" : "above");
    for (const struct dps_grid *grid = from; grid < to; grid++)
        dps_buf_printf(&text, "%s%s",
                       grid > from ? "; "
                       : n_below   ? " (n): "
                                   : " (N): ",
                       dps_table_title(grid->panel->intervals.table));
    dps_text_style(out, DPS_ACCENT);
    dps_text_put_cut(out, dps_buf_str(&text), page->opts.width);
    dps_buf_putc(out, '\n');
    dps_scratch_free(&text, out);
}

static void put_graph(const struct dps_page *page, const struct dps_top_line *line,
                      const struct dps_column *column, int height, struct dps_buf *out)
{
    const struct dps_panel *panel = line->grid->panel;
    const struct dps_table *table = panel->intervals.table;
    int notation = page->view->notation | DPS_RATE_PER_SECOND;
    struct dps_trend trend;
    dps_trend_read(&trend, panel, line->track, column, page->opts.width);

    dps_buf_putc(out, '\n');
    dps_text_style(out, DPS_HEADING);
    dps_text_put(out, column->heading);
    if (!isnan(trend.peak))
        dps_buf_printf(out, "  %s to %s",
                       dps_format_column(table, column, trend.bottom, notation).text,
                       dps_format_column(table, column, trend.top, notation).text);
    if (trend.top > trend.peak)
        dps_buf_printf(out, ", peak %s",
                       dps_format_column(table, column, trend.peak, notation).text);
    dps_buf_printf(out, ", %s a bar\n", dps_human_ns((double)panel->period_ns).text);
    for (int level = height - 3; level >= 0; level--) {
        dps_trend_draw(out, &trend, level, height - 2);
        dps_buf_putc(out, '\n');
    }
}

/* The graph takes what the page leaves, and on a tall screen a share in any case. */
static int graph_height(const struct dps_page *page, int body_height)
{
    int spare = body_height - (int)DPS_MIN(page->lines.n, (size_t)body_height);
    if (page->view->source && body_height >= ROOMY_BODY)
        spare = DPS_MAX(spare, body_height / 4);
    return spare >= MIN_GRAPH_LINES ? DPS_MIN(spare, MAX_GRAPH_LINES) : 0;
}

static void put_body(struct dps_session *session, const struct dps_page *page, struct dps_buf *out)
{
    int height = page->height;
    const struct dps_top_line *line = dps_page_selection(page);
    struct dps_column column;
    int graph = line && dps_line_column(page, line, &column) ? graph_height(page, height) : 0;
    size_t n_lines = (size_t)(height - graph);
    bool hides_tables = page->grids.n > 1 && page->lines.n > n_lines && n_lines > MIN_LIST_LINES;
    put_lines(&session->view, page, n_lines - hides_tables, out);
    if (hides_tables)
        put_unseen(page, n_lines - 1, out);
    if (graph)
        put_graph(page, line, &column, graph, out);
}

/* Fills the status line with what the selected line has no room for. */
static void put_selection(const struct dps_page *page, const struct dps_top_line *line,
                          struct dps_buf *out)
{
    const struct dps_table *table = line->grid->panel->intervals.table;
    dps_text_style(out, DPS_DIM);
    if (line->kind == DPS_LINE_METRIC) {
        dps_put_age(out, page->live, line->grid->panel);
        dps_text_put(out, table->metrics[line->index].help);
        return;
    }
    if (page->view->source)
        dps_buf_printf(out, "%u/%zu  ", line->index + 1, line->grid->rows.n);
    else if (table->title)
        dps_text_printf(out, "%s  ", table->title);

    bool any_notes = false;
    for (unsigned i = 0; i < page->live->panels.n; i++) {
        if (dps_panel_annotates(page->live->panels.at[i], table)) {
            dps_page_put_line(
                page, &(struct dps_top_line){ DPS_LINE_NOTES, i, line->grid, line->track }, out);
            any_notes = true;
        }
    }
    if (!any_notes)
        dps_put_labels(out, table, line->track->state.row, INT_MAX);
}

static void put_status(const struct dps_session *session, const struct dps_page *page,
                       struct dps_buf *out)
{
    const struct dps_live *live = session->live;
    bool warn = *live->warning.text && live->span.end_ns - live->warning_ns < WARNING_SHOWN_NS;
    if (*session->complaint.text || warn) {
        dps_text_style(out, DPS_ALERT);
        dps_text_fit(out, *session->complaint.text ? session->complaint.text : live->warning.text,
                     session->width, DPS_LEFT);
    } else if (!session->help && session->tab.layout) {
        session->tab.layout->put_status(&session->tab, out);
        dps_put_age(out, live, session->tab.panel);
    } else if (!session->help && dps_page_selection(page)) {
        put_selection(page, dps_page_selection(page), out);
    }
    dps_text_end_line(out);
}

/* The characters in the last line of 'out', less its style marks. */
static int width_so_far(const struct dps_buf *out)
{
    int width = 0;
    for (size_t i = out->len; i > 0 && out->data[i - 1] != '\n'; i--)
        width += out->data[i - 1] == DPS_STYLE_MARK ? -1 : (out->data[i - 1] & 0xc0) != 0x80;
    return width;
}

/* Leaves out a key that would not fit whole. */
static void put_key(const struct dps_session *session, struct dps_buf *out, const char *key,
                    const char *action)
{
    if (width_so_far(out) + dps_text_width(key) + 1 + dps_text_width(action) > session->width)
        return;
    dps_text_style(out, DPS_BOLD);
    dps_buf_puts(out, key);
    dps_text_style(out, DPS_DIM);
    dps_buf_printf(out, " %s  ", action);
}

static void put_prompt(struct dps_buf *out, const char *label, const char *text, bool typing)
{
    dps_text_style(out, DPS_ACCENT);
    dps_buf_puts(out, label);
    dps_text_put(out, text);
    dps_buf_puts(out, typing ? "_  " : "  ");
}

static void put_keys(const struct dps_session *session, struct dps_buf *out)
{
    const struct dps_view *view = &session->view;
    put_key(session, out, "q", "quit");
    put_key(session, out, "?", "help");
    put_key(session, out, "Space", session->opts.feed->paused ? "go on" : "pause");
    if (session->opts.tape) {
        put_key(session, out, dps_text_unicode() ? "←→" : "Left/Right", "step");
        put_key(session, out, "[]", "seek");
    }
    if (session->n_headlines)
        put_key(session, out, "f", "findings");
    const struct dps_tab_layout *layout = session->tab.layout;
    if (layout) {
        for (size_t i = 0; i < DPS_COUNT(layout->key_hints) && layout->key_hints[i][0]; i++)
            put_key(session, out, layout->key_hints[i][0], layout->key_hints[i][1]);
        return;
    }
    put_key(session, out, view->detail.table ? "Esc" : "Enter",
            view->detail.table ? "back" : "detail");
    put_key(session, out, "s", "sort");
    put_key(session, out, "/", "search");
    put_key(session, out, "t", view->totals ? "rates" : "totals");
    put_key(session, out, "b", view->notation ? "bytes" : "bits");
}

static void put_foot(const struct dps_session *session, struct dps_buf *out)
{
    if (session->help) {
        put_key(session, out, "Any key", "closes the help");
    } else if (session->prompt == DPS_PROMPT_TIME) {
        put_prompt(out, "go to (90s, -5m, 14:30:05): ", session->typed_time, true);
    } else if (session->prompt == DPS_PROMPT_SEARCH) {
        put_prompt(out, "search: ", session->view.search, true);
        put_key(session, out, "Enter", "keep");
        put_key(session, out, "Esc", "clear");
    } else {
        if (*session->view.search)
            put_prompt(out, "search: ", session->view.search, false);
        put_keys(session, out);
    }
    dps_text_end_line(out);
}

void dps_session_draw(struct dps_session *session, struct dps_buf *out)
{
    dps_buf_clear(out);
    struct dps_page page;
    if (dps_session_page(session, &page)) {
        put_title(session, out);
        put_tabs(&session->tabs, session->width, out);
        dps_findings_put_headlines(out, session->tab.findings, session->n_headlines,
                                   session->width);
        if (session->help)
            put_help(page.height, out);
        else if (session->tab.layout)
            session->tab.layout->draw(&session->tab, out);
        else
            put_body(session, &page, out);
        put_status(session, &page, out);
        put_foot(session, out);
    } else {
        out->failed = true;
    }
    dps_page_free(&page);
}
