#include "view/top/findings_tab.h"

#include <stdio.h>

#include "render/text.h"
#include "view/top/scroll.h"

/* Appends "NOW: " or "Ended 14:30:05: ", with the date once the time of day could mislead. */
static void put_state(struct dps_buf *out, const struct dps_live_findings *findings, size_t index)
{
    const struct dps_finding *finding = &findings->shown.list.at[index];
    bool is_old = findings->judged_ns - finding->end_ns > 12 * 3600 * DPS_SECOND;
    if (index < findings->n_ongoing)
        dps_buf_puts(out, "NOW: ");
    else
        dps_buf_printf(
            out, "Ended %s: ", dps_human_time(finding->end_unix_ns, is_old ? "%F %T" : "%T").text);
}

void dps_findings_put_headlines(struct dps_buf *out, const struct dps_live_findings *findings,
                                size_t n, int width)
{
    struct dps_buf line = { 0 };
    for (size_t i = 0; i < n; i++) {
        const struct dps_finding *finding = &findings->shown.list.at[i];
        char more[32] = "";
        if (i + 1 == n && n < findings->shown.list.n)
            snprintf(more, sizeof more, " (+%zu more)", findings->shown.list.n - n);
        put_state(&line, findings, i);
        dps_buf_puts(&line, finding->title);
        enum dps_style style = finding->severity == DPS_HINT ? DPS_BOLD : DPS_ALERT;
        dps_text_style(out, i < findings->n_ongoing ? style : DPS_PLAIN);
        dps_text_fit(out, dps_scratch_take(&line), DPS_MAX(width - (int)strlen(more), 1), DPS_LEFT);
        dps_text_put_styled(out, DPS_DIM, more);
        dps_text_end_line(out);
    }
    dps_scratch_free(&line, out);
}

static void put_all(const struct dps_tab *tab, struct dps_buf *out)
{
    const struct dps_live_findings *findings = tab->findings;
    struct dps_findings worded = { .remarks = findings->shown.remarks };
    for (size_t i = 0; i < findings->shown.list.n; i++) {
        put_state(&worded.title, findings, i);
        dps_findings_add_copy(&worded, &findings->shown.list.at[i]);
    }
    if (!worded.list.n)
        dps_buf_puts(out, "No findings: nothing that was judged shows a limit or a loss.\n");
    dps_findings_put_text(out, &worded, findings->zero_ns, tab->width);
    out->failed |= worded.failed;
    worded.remarks = (dps_names){ 0 };
    dps_findings_free(&worded);
}

static void put_status(const struct dps_tab *tab, struct dps_buf *out)
{
    dps_scroll_put_status(tab, out);
    if (tab->findings->since_unix_ns)
        dps_buf_printf(out, "%zu going on and %zu ended, in the samples since %s.",
                       tab->findings->n_ongoing,
                       tab->findings->shown.list.n - tab->findings->n_ongoing,
                       dps_human_time(tab->findings->since_unix_ns, "%F %T").text);
}

static void draw(const struct dps_tab *tab, struct dps_buf *out)
{
    struct dps_buf text = { 0 };
    put_all(tab, &text);
    dps_scroll_draw(tab, &text, out);
}

const struct dps_tab_layout dps_findings_layout = { .draw = draw,
                                                    .put_status = put_status,
                                                    .take_key = dps_scroll_take_key,
                                                    .key_hints = { { "Up/Down", "scroll" } } };
