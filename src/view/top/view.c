#include "view/top/view.h"

struct dps_order dps_view_order(const struct dps_view *view, const struct dps_table *table)
{
    const struct dps_order *order = dps_map_find(&view->orders, dps_slice_of(table->name));
    return order ? *order : (struct dps_order){ 0 };
}

void dps_view_sort(struct dps_view *view, const struct dps_table *table, int step)
{
    struct dps_order *order =
        dps_map_add(&view->orders, dps_slice_of(table->name), (struct dps_order){ 0 });
    if (!order)
        return;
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
        if ((*panel)->intervals.table->flags & DPS_TABLE_MAIN) {
            add_tab(&tabs, (*panel)->intervals.table);
            n_main++;
        }
    }
    DPS_EACH (panel, &live->panels)
        add_tab(&tabs, (*panel)->intervals.table);
    /* One source needs no overview, but within the first tick more may still come. */
    if (n_main <= 1 && tabs.n > 1 && live->n_ticks)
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
