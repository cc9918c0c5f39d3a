#include "view/top/snapshot.h"

#include "metric/json.h"
#include "view/paths/print.h"
#include "view/top/cell.h"
#include "view/top/layouts.h"
#include "view/top/page.h"

static void put_tab(struct dps_buf *out, struct dps_tab tab)
{
    struct dps_view view = { .source = tab.name };
    struct dps_page page = { tab.live, &view, { .width = tab.width } };
    struct dps_layout_states states = { 0 };
    out->failed |= !dps_tab_choose_layout(&tab, &states) && !dps_page_build(&page);

    dps_buf_putc(out, '\n');
    dps_text_style(out, DPS_ACCENT);
    dps_buf_putc(out, '[');
    dps_text_put(out, tab.name);
    dps_buf_putc(out, ']');
    dps_put_age(out, tab.live, tab.panel);
    dps_text_end_line(out);
    if (tab.layout)
        tab.layout->draw(&tab, out);
    dps_layout_states_free(&states);
    for (size_t i = 0; i < page.lines.n; i++) {
        dps_page_put_line(&page, &page.lines.at[i], out);
        dps_text_end_line(out);
    }
    dps_page_free(&page);
}

void dps_snapshot_text(struct dps_buf *out, const struct dps_live *live,
                       const struct dps_live_findings *findings, const char *host, int width)
{
    dps_text_style(out, DPS_BOLD);
    dps_text_put(out, host);
    dps_text_style(out, DPS_PLAIN);
    dps_buf_printf(out, "  %s\n", dps_human_time(live->span.end_unix_ns, "%F %T %Z").text);

    struct dps_tab tab = { live, findings, DPS_FINDINGS_TAB, .search = "", .width = width };
    if (findings->shown.list.n || dps_live_findings_are_partial(findings))
        put_tab(out, tab);
    struct dps_tabs tabs = dps_view_tabs(&(struct dps_view){ 0 }, live, false);
    for (size_t i = 0; i < tabs.n; i++) {
        if ((tab.name = tabs.names[i]))
            put_tab(out, tab);
    }
}

static void put_series(struct dps_buf *out, const struct dps_live *live,
                       const struct dps_panel *panel, const struct dps_track *track, size_t index)
{
    const struct dps_table *table = panel->intervals.table;
    const struct dps_scaler *scaler = dps_panel_scaler(panel, track, DPS_BIT(index));
    dps_json_open(out, NULL, '{');
    dps_json_series(out, table, track->state.row, index);
    dps_json_key(out, "value");
    dps_json_put_value(out, &table->metrics[index],
                       scaler ? scaler->count : track->last[index].raw);
    if (table->metrics[index].kind == DPS_COUNTER) {
        struct dps_column column = { .sum = DPS_BIT(index) };
        dps_json_double(out, "rate", dps_panel_value(panel, track, &column, 0));
    }
    if (scaler)
        dps_json_bool(out, "estimated", scaler->is_estimate);
    if (panel->slow)
        dps_json_i64(out, "age_ns", live->span.end_ns - panel->time_ns);
    dps_json_close(out, '}');
}

void dps_snapshot_json(struct dps_buf *out, const struct dps_live *live,
                       const struct dps_live_findings *findings, const char *host)
{
    dps_json_open(out, NULL, '{');
    dps_json_i64(out, "time_ns", live->span.end_unix_ns);
    dps_json_string(out, "host", host);
    dps_json_open(out, "series", '[');
    for (size_t i = 0; i < live->panels.n; i++) {
        const struct dps_panel *panel = live->panels.at[i];
        for (size_t j = 0; j < panel->intervals.states.n; j++) {
            const struct dps_track *track = dps_panel_track(panel, j);
            /* A count that gives no estimate still has its raw value. */
            const struct dps_scaler *scaler = dps_panel_scaler(panel, track, UINT64_MAX);
            uint64_t raw_only = scaler && scaler->has_count ? DPS_BIT(DPS_SCALED_COUNT) : 0;
            DPS_EACH_BIT (metric, track->present | raw_only)
                put_series(out, live, panel, track, metric);
        }
    }
    dps_json_close(out, ']');
    dps_findings_put_json(out, &findings->shown);
    dps_json_i64(out, "n_ongoing", (int64_t)findings->n_ongoing);
    if (findings->paths.filters.n)
        dps_paths_put_json(out, &findings->paths);
    dps_buf_puts(out, "}\n");
}
