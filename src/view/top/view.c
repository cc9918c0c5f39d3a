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

/* Appends the source of 'table' to the 'n' tabs unless it is there, and returns their number. */
static size_t add_tab(const struct dps_table *table, const char **tabs, size_t n, size_t max)
{
    for (size_t tab = 1; tab < n; tab++) {
        if (!strcmp(tabs[tab], table->source))
            return n;
    }
    if (n < max && !table->annotates)
        tabs[n++] = table->source;
    return n;
}

size_t dps_view_tabs(const struct dps_live *live, const char **tabs, size_t max)
{
    size_t n = 1;
    size_t n_main = 0;
    tabs[0] = NULL;

    /* The sources of the overview come first, also if a slow one delivered its frame earlier. */
    DPS_EACH (panel, &live->panels) {
        if ((*panel)->row_map.table->flags & DPS_TABLE_MAIN) {
            n = add_tab((*panel)->row_map.table, tabs, n, max);
            n_main++;
        }
    }
    DPS_EACH (panel, &live->panels)
        n = add_tab((*panel)->row_map.table, tabs, n, max);
    if (n_main > 1 || n == 1)
        return n;
    memmove(tabs, tabs + 1, (n - 1) * sizeof *tabs);
    return n - 1;
}

size_t dps_view_current_tab(const struct dps_view *view, const char *const *tabs, size_t n_tabs)
{
    size_t index = 0;
    while (index < n_tabs && !dps_view_shows(view, tabs[index]))
        index++;
    return index;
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
