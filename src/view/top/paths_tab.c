#include "view/top/paths_tab.h"

#include "series/details.h"
#include "view/paths/print.h"
#include "view/top/scroll.h"

/* A client without clearance is sent the latencies of hops alone, which grids can show. */
bool dps_paths_tab_fits(const struct dps_tab *tab)
{
    if (strcmp(tab->name, dps_follow_tables[DPS_FOLLOW_PATHS].source) != 0)
        return false;
    DPS_EACH (panel, &tab->live->panels) {
        if (dps_table_is_follow((*panel)->intervals.table, DPS_FOLLOW_HOPS))
            return true;
    }
    return false;
}

static void put_status(const struct dps_tab *tab, struct dps_buf *out)
{
    dps_scroll_put_status(tab, out);
    if (tab->findings->since_unix_ns)
        dps_buf_printf(out, "Counts and times are of all packets since %s.",
                       dps_human_time(tab->findings->since_unix_ns, "%F %T").text);
}

static void draw(const struct dps_tab *tab, struct dps_buf *out)
{
    struct dps_buf text = { 0 };
    if (tab->findings->paths.filters.n)
        dps_paths_put_text(&text, &tab->findings->paths, tab->width);
    dps_scroll_draw(tab, &text, out);
}

const struct dps_tab_layout dps_paths_layout = { .draw = draw,
                                                 .put_status = put_status,
                                                 .take_key = dps_scroll_take_key,
                                                 .key_hints = { { "Up/Down", "scroll" } } };
