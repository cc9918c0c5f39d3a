#include "view/top/snapshot.h"

#include "metric/json.h"
#include "view/top/cell.h"
#include "view/top/doca_tab.h"
#include "view/top/page.h"

static void put_tab(struct dps_buf *out, const struct dps_live *live, const char *source, int width)
{
    struct dps_view view = { .source = source };
    struct dps_page page = { live, &view, { .width = width } };
    bool shows_ports = dps_ports_is_tab(live, source);
    struct dps_ports ports = { 0 };
    out->failed |= shows_ports ? !dps_ports_follow(&ports, live, "") : !dps_page_build(&page);

    dps_buf_putc(out, '\n');
    dps_text_style(out, DPS_ACCENT);
    dps_buf_printf(out, "[%s]", source);
    if (ports.panel)
        dps_put_age(out, live, ports.panel);
    dps_text_end_line(out);
    if (ports.panel)
        dps_ports_draw(&ports, width, 0, out);
    dps_ports_free(&ports);
    for (size_t i = 0; i < page.lines.n; i++) {
        dps_page_put_line(&page, &page.lines.at[i], out);
        dps_text_end_line(out);
    }
    dps_page_free(&page);
}

void dps_snapshot_text(struct dps_buf *out, const struct dps_live *live, const char *host,
                       int width)
{
    dps_text_style(out, DPS_BOLD);
    dps_text_put(out, host);
    dps_text_style(out, DPS_PLAIN);
    dps_buf_printf(out, "  %s\n", dps_human_time(live->span.end_unix_ns, "%F %T %Z").text);

    const char *tabs[DPS_MAX_TABS];
    size_t n_tabs = dps_view_tabs(live, tabs, DPS_MAX_TABS);
    for (size_t i = 0; i < n_tabs; i++) {
        if (tabs[i])
            put_tab(out, live, tabs[i], width);
    }
}

static void put_series(struct dps_buf *out, const struct dps_live *live,
                       const struct dps_panel *panel, const struct dps_track *track, size_t index)
{
    const struct dps_table *table = panel->row_map.table;
    const struct dps_scaler *scaler = dps_panel_scaler(panel, track, DPS_BIT(index));
    dps_json_open(out, NULL, '{');
    dps_json_series(out, table, track->member.row, index);
    dps_json_key(out, "value");
    dps_json_put_value(out, &table->metrics[index],
                       scaler ? scaler->count : track->last[index].counter.last);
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

void dps_snapshot_json(struct dps_buf *out, const struct dps_live *live, const char *host)
{
    dps_json_open(out, NULL, '{');
    dps_json_i64(out, "time_ns", live->span.end_unix_ns);
    dps_json_string(out, "host", host);
    dps_json_open(out, "series", '[');
    for (size_t i = 0; i < live->panels.n; i++) {
        const struct dps_panel *panel = live->panels.at[i];
        for (size_t j = 0; j < panel->row_map.members.n; j++) {
            const struct dps_track *track = dps_panel_track(panel, j);
            /* A count that gives no estimate still has its raw value. */
            const struct dps_scaler *scaler = dps_panel_scaler(panel, track, UINT64_MAX);
            uint64_t raw_only = scaler && scaler->has_count ? DPS_BIT(DPS_SCALED_COUNT) : 0;
            DPS_EACH_BIT (metric, track->present | raw_only)
                put_series(out, live, panel, track, metric);
        }
    }
    dps_buf_puts(out, "]}\n");
}
