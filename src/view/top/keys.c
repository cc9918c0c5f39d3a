/* What the keys do. */
#include "metric/format.h"
#include "view/top/paths_tab.h"
#include "view/top/session.h"
#include "view/top/terminal.h"

#define SHORT_SEEK_NS (10 * DPS_SECOND)
#define LONG_SEEK_NS (300 * DPS_SECOND)
#define MAX_SPEED 1024
#define MAX_HEADLINES 2

static struct dps_row_name name_of(const struct dps_top_line *line)
{
    return (struct dps_row_name){ line->grid->panel->intervals.table, line->track->state.row->id };
}

static void follow_pinned(struct dps_view *view, const struct dps_page *page)
{
    for (size_t i = 0; view->pinned.table && i < page->lines.n; i++) {
        const struct dps_top_line *line = &page->lines.at[i];
        if (line->kind == DPS_LINE_ROW && name_of(line).table == view->pinned.table &&
            name_of(line).id == view->pinned.id)
            view->cursor = i;
    }
}

/* Moves over up to 'count' selectable lines. */
static void move_cursor(struct dps_view *view, const struct dps_page *page, int count)
{
    size_t step = count < 0 ? SIZE_MAX : 1;
    int left = abs(count);
    for (size_t i = view->cursor + step; left && i < page->lines.n; i += step) {
        if (dps_line_selectable(&page->lines.at[i])) {
            view->cursor = i;
            left--;
        }
    }
}

/* Moves the cursor to the first row of the next grid that has one, or of the one before. */
static void move_to_grid(struct dps_view *view, const struct dps_page *page, bool back)
{
    const struct dps_grid *from = page->lines.at[view->cursor].grid;
    size_t step = back ? SIZE_MAX : 1;
    for (size_t i = view->cursor; i < page->lines.n; i += step) {
        const struct dps_top_line *line = &page->lines.at[i];
        if (dps_line_selectable(line) && line->grid != from && !line->index) {
            view->cursor = view->scroll = i;
            view->pinned = (struct dps_row_name){ 0 };
            return;
        }
    }
}

/* Whoever follows packets has come for their paths, so top opens with those. */
static void open_first_tab(struct dps_session *session)
{
    struct dps_tab paths = { session->live, .name = dps_follow_tables[DPS_FOLLOW_PATHS].source };
    if (session->has_opened || !session->live->n_ticks)
        return;
    session->has_opened = true;
    if (!session->view.source && dps_paths_tab_fits(&paths))
        dps_view_open_tab(&session->view, paths.name);
}

/* Finds the tabs, and the current one's room and layout. */
static void settle_tab(struct dps_session *session)
{
    struct dps_view *view = &session->view;
    const struct dps_live_findings *findings = &session->opts.feed->findings;
    open_first_tab(session);
    session->tabs = dps_view_tabs(view, session->live, findings->shown.list.n);
    if (!view->source && session->tabs.current == session->tabs.n) {
        dps_view_open_tab(view, session->tabs.names[0]);
        session->tabs.current = 0;
    }

    /* The title and the tabs take two lines, and so do the status and the keys. */
    size_t height = (size_t)DPS_MAX(session->height - 4, 1);
    bool is_first = !session->tabs.current && !view->detail.table && !session->help;
    session->n_headlines =
        is_first ? DPS_MIN(findings->shown.list.n, DPS_MIN(height / 4, MAX_HEADLINES)) : 0;
    height -= session->n_headlines;
    session->tab = (struct dps_tab){ session->live, findings,       view->source,
                                     view->search,  session->width, height };
    if (!view->detail.table)
        dps_tab_choose_layout(&session->tab, &session->layout_states);
}

bool dps_session_page(struct dps_session *session, struct dps_page *page)
{
    struct dps_view *view = &session->view;
    settle_tab(session);
    *page = (struct dps_page){ session->live,
                               view,
                               { .width = session->width, .interactive = true },
                               (int)session->tab.height };
    if (session->tab.layout)
        return true;
    if (!dps_page_build(page))
        return false;
    view->cursor = DPS_MIN(view->cursor, page->lines.n - (page->lines.n > 0));
    follow_pinned(view, page);
    if (!dps_page_selection(page))
        move_cursor(view, page, 1);
    if (!dps_page_selection(page))
        move_cursor(view, page, -1);
    return true;
}

static void switch_tab(struct dps_session *session, int key)
{
    size_t n_tabs = session->tabs.n, index = session->tabs.current;
    if (key == '\t' || key == DPS_KEY_RIGHT)
        index = (index + 1) % n_tabs;
    else if (key == DPS_KEY_BACK_TAB || key == DPS_KEY_LEFT)
        index = (index + n_tabs - 1) % n_tabs;
    else if (key == '0')
        index = index >= DPS_NUMBERED_TABS && index + 1 < n_tabs ? index + 1 : DPS_NUMBERED_TABS;
    else
        index = (size_t)(key - '1');
    if (index < n_tabs)
        dps_view_open_tab(&session->view, session->tabs.names[index]);
}

static void row_key(struct dps_view *view, const struct dps_top_line *line, int key)
{
    struct dps_row_name name = name_of(line);
    if (key == DPS_KEY_ENTER) {
        view->detail = view->pinned = name;
        view->cursor = view->scroll = 0;
    } else if (key == 's' || key == 'S' || key == 'r') {
        dps_view_sort(view, name.table, (key == 's') - (key == 'S'));
        view->pinned = (struct dps_row_name){ 0 };
        view->cursor -= line->index;
    }
}

static int page_key(struct dps_session *session, int key, struct dps_error *err)
{
    struct dps_view *view = &session->view;
    struct dps_page page;
    int rc = dps_session_page(session, &page) ? 0 : dps_no_memory(err);
    int distance = dps_key_distance(key, DPS_MAX(page.height - 2, 1));
    if (!rc)
        move_cursor(view, &page, distance);

    const struct dps_top_line *line = rc ? NULL : dps_page_selection(&page);
    if (line && !view->detail.table) {
        /* At the head of a grid the cursor stays with whichever row leads. */
        if (distance)
            view->pinned = line->kind == DPS_LINE_ROW && line->index ? name_of(line)
                                                                     : (struct dps_row_name){ 0 };
        if (key == 'n' || key == 'N')
            move_to_grid(view, &page, key == 'N');
        else if (line->kind == DPS_LINE_ROW)
            row_key(view, line, key);
    }
    dps_page_free(&page);
    return rc;
}

void dps_session_resume(struct dps_session *session)
{
    session->position_ns = session->live->tick_ns;
    session->position_at_ns = dps_now_ns();
}

static int seek(struct dps_session *session, struct dps_instant target, struct dps_error *err)
{
    int rc = dps_replay_seek(&session->replay, target, err);
    dps_session_resume(session);
    return rc;
}

/* Moves at least one tick, however far apart they are. */
static int seek_by(struct dps_session *session, int64_t distance_ns, struct dps_error *err)
{
    int64_t from_ns = session->live->tick_ns;
    int64_t slack_ns = session->opts.interval_ns / 4;
    int64_t target_ns =
        from_ns + (distance_ns < 0 ? DPS_MIN(distance_ns + slack_ns, -1) : distance_ns + slack_ns);
    int rc = seek(session, (struct dps_instant){ .ns = target_ns }, err);
    if (!rc && distance_ns > 0 && session->live->tick_ns == from_ns) {
        rc = dps_replay_step(&session->replay, err);
        dps_session_resume(session);
    }
    return rc;
}

/* Returns 1 if the key is not one of a replay. */
static int replay_key(struct dps_session *session, int key, struct dps_error *err)
{
    switch (key) {
    case DPS_KEY_RIGHT:
    case '.':
        session->opts.feed->paused = true;
        return dps_replay_step(&session->replay, err);
    case DPS_KEY_LEFT:
    case ',':
        session->opts.feed->paused = true;
        return seek_by(session, -1, err);
    case '[':
    case ']':
        return seek_by(session, key == '[' ? -SHORT_SEEK_NS : SHORT_SEEK_NS, err);
    case '{':
    case '}':
        return seek_by(session, key == '{' ? -LONG_SEEK_NS : LONG_SEEK_NS, err);
    case DPS_KEY_HOME:
        return seek(session, (struct dps_instant){ 0 }, err);
    case DPS_KEY_END:
        return seek(session, (struct dps_instant){ .ns = session->opts.tape->span.end_ns }, err);
    case '+':
    case '=':
    case '-':
        session->speed =
            DPS_CLAMP(key == '-' ? session->speed / 2 : session->speed * 2, 1, MAX_SPEED);
        return 0;
    case ':':
        session->prompt = DPS_PROMPT_TIME;
        session->typed_time[0] = '\0';
        return 0;
    default:
        return 1;
    }
}

static void edit(char *text, size_t size, int key)
{
    size_t len = strlen(text);
    if (key == DPS_KEY_ESCAPE) {
        len = 0;
    } else if (key == DPS_KEY_BACKSPACE) {
        while (len && (text[--len] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key <= 0xff && len + 1 < size) {
        text[len++] = (char)key;
    }
    text[len] = '\0';
}

static int prompt_key(struct dps_session *session, int key, struct dps_error *err)
{
    bool for_time = session->prompt == DPS_PROMPT_TIME;
    if (for_time)
        edit(session->typed_time, sizeof session->typed_time, key);
    else
        edit(session->view.search, sizeof session->view.search, key);
    if (key == DPS_KEY_ENTER || key == DPS_KEY_ESCAPE)
        session->prompt = DPS_PROMPT_NONE;

    struct dps_when when;
    struct dps_instant target;
    if (!for_time || key != DPS_KEY_ENTER ||
        dps_parse_when(session->typed_time, &when, &session->complaint) ||
        dps_replay_resolve(session->opts.tape, when, &target, &session->complaint))
        return 0;
    session->opts.feed->paused = true;
    return seek(session, target, err);
}

static int toggle_pause(struct dps_session *session, struct dps_error *err)
{
    session->opts.feed->paused = !session->opts.feed->paused;
    dps_session_resume(session);
    return session->replay.ended ? seek(session, (struct dps_instant){ 0 }, err) : 0;
}

static int common_key(struct dps_session *session, int key, struct dps_error *err)
{
    struct dps_view *view = &session->view;
    if (key == 'q' || key == 'Q')
        session->quit = true;
    else if (key == '?' || key == 'h')
        session->help = true;
    else if (key == ' ' || key == 'p')
        return toggle_pause(session, err);
    else if (key == 'f')
        dps_view_open_tab(view, dps_view_shows(view, DPS_FINDINGS_TAB) ? session->tabs.names[0]
                                                                       : DPS_FINDINGS_TAB);
    else if (key == 't')
        view->totals = !view->totals;
    else if (key == 'b')
        view->notation ^= DPS_RATE_BITS;
    else if (key == '/')
        session->prompt = DPS_PROMPT_SEARCH;
    else if ((key == DPS_KEY_ESCAPE || key == DPS_KEY_BACKSPACE) && view->detail.table)
        view->detail.table = NULL;
    else if (key == DPS_KEY_ESCAPE)
        view->search[0] = '\0';
    else if (key == '\t' || key == DPS_KEY_BACK_TAB || key == DPS_KEY_LEFT ||
             key == DPS_KEY_RIGHT || (key >= '0' && key <= '9'))
        switch_tab(session, key);
    else
        return page_key(session, key, err);
    return 0;
}

int dps_session_key(struct dps_session *session, int key, struct dps_error *err)
{
    if (key == DPS_KEY_RESIZE)
        return 0;
    session->complaint.text[0] = '\0';
    if (session->help) {
        session->help = false;
        return 0;
    }
    if (session->prompt)
        return prompt_key(session, key, err);
    int rc = session->opts.tape ? replay_key(session, key, err) : 1;
    if (rc != 1)
        return rc;
    settle_tab(session);
    const struct dps_tab_layout *layout = session->tab.layout;
    return layout && layout->take_key(&session->tab, key) ? 0 : common_key(session, key, err);
}
