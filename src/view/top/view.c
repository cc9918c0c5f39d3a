#include "view/top/view.h"

static struct dps_order *find_order(const struct dps_view *view, const struct dps_table *table)
{
    for (size_t i = 0; i < view->orders.n; i++) {
        if (view->orders.at[i].table == table)
            return &view->orders.at[i];
    }
    return NULL;
}

struct dps_order dps_view_order(const struct dps_view *view, const struct dps_table *table)
{
    const struct dps_order *order = find_order(view, table);
    return order ? *order : (struct dps_order){ .table = table };
}

void dps_view_sort(struct dps_view *view, const struct dps_table *table, int step)
{
    if (!find_order(view, table) && !dps_array_push(&view->orders, dps_view_order(view, table)))
        return;
    struct dps_order *order = find_order(view, table);
    size_t n_keys = table->n_columns + 1;
    order->reversed = !step && !order->reversed;
    order->key = (order->key + n_keys + (size_t)step) % n_keys;
}

/* Adds a tab for the source of 'table' unless it has one.  It leaves room for the findings. */
static void add_tab(struct dps_tabs *tabs, const struct dps_table *table)
{
    for (size_t i = 0; i < tabs->n; i++) {
        if (tabs->names[i] && !strcmp(tabs->names[i], table->source))
            return;
    }
    if (tabs->n < DPS_MAX_TABS - 1 && !table->annotates)
        tabs->names[tabs->n++] = table->source;
}

struct dps_tabs dps_view_tabs(const struct dps_view *view, const struct dps_live *live,
                              bool has_findings)
{
    struct dps_tabs tabs = { .n = 1 };
    size_t n_main = 0;

    /* The sources of the overview come first, also if a slow one delivered its frame earlier. */
    DPS_EACH (panel, &live->panels) {
        if ((*panel)->row_map.table->flags & DPS_TABLE_MAIN) {
            add_tab(&tabs, (*panel)->row_map.table);
            n_main++;
        }
    }
    DPS_EACH (panel, &live->panels)
        add_tab(&tabs, (*panel)->row_map.table);
    if (n_main <= 1 && tabs.n > 1)
        memmove(tabs.names, tabs.names + 1, --tabs.n * sizeof *tabs.names);
    if (has_findings || dps_view_shows(view, DPS_FINDINGS_TAB))
        tabs.names[tabs.n++] = DPS_FINDINGS_TAB;
    while (tabs.current < tabs.n && !dps_view_shows(view, tabs.names[tabs.current]))
        tabs.current++;
    return tabs;
}

void dps_view_open_tab(struct dps_view *view, const char *tab)
{
    view->source = tab;
    view->detail = view->pinned = (struct dps_row_name){ 0 };
    view->cursor = view->scroll = 0;
}

void dps_view_free(struct dps_view *view)
{
    dps_array_free(&view->orders);
}
