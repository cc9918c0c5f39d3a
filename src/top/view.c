#include "top/view.h"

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

size_t dps_view_tabs(const struct dps_live *live, const char **tabs, size_t max)
{
    size_t n = 1;
    size_t n_main = 0;
    tabs[0] = NULL;
    for (size_t i = 0; i < live->panels.n && n < max; i++) {
        const struct dps_table *table = live->panels.at[i]->roster.table;
        size_t tab = 1;
        while (tab < n && strcmp(tabs[tab], table->source) != 0)
            tab++;
        if (tab == n && !table->annotates)
            tabs[n++] = table->source;
        n_main += table->flags & DPS_TABLE_MAIN;
    }
    if (n_main > 1 || n == 1)
        return n;
    memmove(tabs, tabs + 1, (n - 1) * sizeof *tabs);
    return n - 1;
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
