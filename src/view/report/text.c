/* The report for a terminal or a ticket. */
#include <stdio.h>

#include "metric/format.h"
#include "render/layout.h"
#include "render/text.h"
#include "view/report/prose.h"
#include "view/report/summary.h"

struct report_page {
    struct dps_buf *out;
    bool all;
    const char *headed; /* The source whose headings were printed last, */
    int cell_width;     /* and their width. */
    struct dps_left_out left_out;
    bool any_approximate, any_estimate;
};

static void put_head(struct dps_buf *out, const struct dps_report *report)
{
    dps_text_style(out, DPS_BOLD);
    dps_text_put(out, report->path);
    dps_text_style(out, DPS_PLAIN);
    dps_buf_puts(out, ": host ");
    dps_text_put(out, report->origin->host);
    dps_buf_printf(
        out, ", %s%s, every %s", dps_human_time(report->digest.span.start_unix_ns, "%F %T %Z").text,
        dps_prose_skipped(report).text, dps_human_ns((double)report->origin->interval_ns).text);
    dps_text_end_line(out);
    dps_text_style(out, DPS_DIM);
    dps_text_put(out, report->origin->command);
    dps_text_end_line(out);
    dps_summary_put_extent(out, &report->digest);
}

static void put_caveats(struct dps_buf *out, const struct dps_report *report)
{
    if (report->n_damaged) {
        dps_text_style(out, DPS_ALERT);
        dps_buf_printf(out, "Damaged in %s place%s: the samples there are missing.\n",
                       dps_human_exact(report->n_damaged).text, dps_plural(report->n_damaged));
    }
    for (size_t i = 0; i < report->warnings.n; i++)
        dps_wrap_paragraph(out, "Warning: ", report->warnings.at[i], DPS_PAGE_WIDTH, 2);
    if (report->n_warnings > report->warnings.n)
        dps_buf_printf(out, "%s more warnings are in 'dpscope export --events'.\n",
                       dps_human_exact(report->n_warnings - report->warnings.n).text);
}

static void put_results(const struct report_page *page, const struct dps_report *report,
                        bool leading)
{
    DPS_EACH (result, &report->results.list) {
        if (result->leads == leading)
            dps_layout_table(page->out, result, page->all);
    }
}

/* Rates of bytes are the widest figures. */
static int cell_width(const struct dps_table *table)
{
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (table->metrics[i].kind == DPS_COUNTER && dps_metric_is_bytes(&table->metrics[i]))
            return 11;
    }
    return 9;
}

/* The name and the total share what the other cells leave, or else take a line each. */
static void put_cells(const struct report_page *page, const char *name,
                      const struct dps_human *cells, int spared)
{
    int room = DPS_PAGE_WIDTH - (DPS_N_FIGURES - 1) * page->cell_width - spared;
    int left = room - dps_text_put(page->out, name);
    if (left <= (int)strlen(cells[0].text)) {
        dps_text_end_line(page->out);
        left = room;
    }
    dps_buf_printf(page->out, "%*s", left, cells[0].text);
    for (size_t i = 1; i < DPS_N_FIGURES; i++)
        dps_buf_printf(page->out, " %*s", page->cell_width - 1, cells[i].text);
}

static void put_headings(struct report_page *page, const struct dps_table *table)
{
    struct dps_human cells[DPS_N_FIGURES];
    for (size_t i = 0; i < DPS_N_FIGURES; i++)
        snprintf(cells[i].text, sizeof cells[i].text, "%s", dps_figure_headings[i]);
    page->headed = table->source;
    page->cell_width = cell_width(table);
    dps_buf_putc(page->out, '\n');
    dps_text_style(page->out, DPS_HEADING);
    put_cells(page, table->source, cells, 0);
    dps_text_end_line(page->out);
}

static void put_labels(struct dps_buf *out, const struct dps_table *table,
                       const struct dps_row *row)
{
    size_t start = out->len;
    dps_text_style(out, DPS_ACCENT);
    for (size_t i = 0; i < table->n_labels; i++) {
        if (*dps_row_label(row, i)) {
            dps_text_put(out, table->labels[i]);
            dps_buf_putc(out, '=');
            dps_text_put(out, dps_row_label(row, i));
            dps_buf_putc(out, ' ');
        }
    }
    if (dps_table_is_host_wide(table))
        dps_buf_puts(out, DPS_HOST_WIDE_NOTE);
    dps_text_end_line(out);
    dps_wrap_since(out, start, DPS_PAGE_WIDTH, 4);
}

static void put_series(struct report_page *page, const struct dps_metric *metric,
                       const struct dps_summary *summary)
{
    struct dps_human cells[DPS_N_FIGURES], caveat = dps_prose_caveat(summary);
    for (size_t i = 0; i < DPS_N_FIGURES; i++)
        cells[i] = dps_prose_figure(metric, summary, i);
    char name[128];
    snprintf(name, sizeof name, " %s", metric->name);
    put_cells(page, name, cells, *caveat.text ? DPS_MIN((int)strlen(caveat.text) + 2, 13) : 0);
    if (*caveat.text) {
        dps_text_style(page->out, DPS_ALERT);
        dps_buf_printf(page->out, "  %s", caveat.text);
    }
    page->any_estimate |= summary->is_estimate;
    page->any_approximate |= !summary->exact;
    dps_text_end_line(page->out);
}

static void put_row(struct report_page *page, const struct dps_stats_table *stats,
                    const struct dps_stats_row *row)
{
    const struct dps_table *table = stats->row_map.table;
    const struct dps_summary *next = row->summaries;
    bool named = false;
    DPS_EACH_BIT (index, stats->chosen) {
        const struct dps_summary *summary = next++;
        if (!summary->n_samples)
            continue;
        if (!page->all && dps_series_is_blank(&table->metrics[index], summary)) {
            dps_left_out_add(&page->left_out, &table->metrics[index], summary);
            continue;
        }

        bool headed = named || (!strcmp(page->headed, table->source) &&
                                page->cell_width == cell_width(table));
        if (!headed)
            put_headings(page, table);
        if (!named && (table->n_labels || headed))
            put_labels(page->out, table, row->member.row);
        named = true;
        put_series(page, &table->metrics[index], summary);
    }
}

/* A note has labels to show, but no figures. */
static void put_note(struct report_page *page, const struct dps_table *table,
                     const struct dps_row *row, bool first)
{
    if (first) {
        dps_buf_putc(page->out, '\n');
        dps_text_style(page->out, DPS_HEADING);
        dps_buf_printf(page->out, "%s\n", table->metrics[0].name);
    }
    put_labels(page->out, table, row);
}

static int put_tables(struct report_page *page, const struct dps_report *report, bool notes,
                      struct dps_output *out, struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; i < report->stats.tables.n; i++) {
        const struct dps_stats_table *stats = &report->stats.tables.at[i];
        if (notes != (stats->row_map.table->annotates != NULL))
            continue;
        for (size_t j = 0; j < stats->rows.n && !rc; j++) {
            if (notes)
                put_note(page, stats->row_map.table, stats->rows.at[j]->member.row, j == 0);
            else
                put_row(page, stats, stats->rows.at[j]);
            rc = dps_output_drain(out, err);
        }
    }
    return rc;
}

static void put_foot(const struct report_page *page)
{
    struct dps_buf *out = page->out;
    dps_buf_putc(out, '\n');
    dps_text_style(out, DPS_DIM);
    dps_buf_puts(out, "Counters show rates, time as a share of one core; gauges show levels.\n");
    if (page->any_approximate) {
        dps_text_style(out, DPS_DIM);
        dps_buf_puts(out, "Percentiles of over 1,024 distinct values are within 0.4%.\n");
    }
    if (page->any_estimate) {
        dps_text_style(out, DPS_DIM);
        dps_buf_puts(out, "An estimate is scaled up from the time that the event had a counter.\n");
    }
    dps_text_style(out, DPS_DIM);
    if (dps_prose_left_out(out, &page->left_out))
        dps_buf_puts(out, ". See --all.\n");
    dps_text_style(out, DPS_PLAIN);
}

int dps_report_write_text(const struct dps_report *report, bool all, struct dps_output *out,
                          struct dps_error *err)
{
    struct report_page page = { .out = &out->styled, .all = all, .headed = "" };
    if (!report->digest.span.end_ns) {
        dps_text_put(page.out, report->path);
        dps_buf_puts(page.out, ": no samples\n");
        return 0;
    }
    size_t start = page.out->len;
    put_head(page.out, report);
    dps_wrap_since(page.out, start, DPS_PAGE_WIDTH, 2);
    put_caveats(page.out, report);
    dps_buf_puts(page.out, report->findings.list.n ? "\n" : "\n" DPS_NO_FINDINGS "\n");
    dps_findings_put_text(page.out, &report->findings, dps_report_zero_ns(report), DPS_PAGE_WIDTH);
    put_results(&page, report, true);
    if (!report->stats.metrics->n) {
        dps_buf_putc(page.out, '\n');
        start = page.out->len;
        dps_summary_put_rows(page.out, &report->digest);
        dps_wrap_since(page.out, start, DPS_PAGE_WIDTH, 11);
        put_results(&page, report, false);
    }

    int rc =
        put_tables(&page, report, false, out, err) ?: put_tables(&page, report, true, out, err);
    start = page.out->len;
    put_foot(&page);
    dps_wrap_since(page.out, start, DPS_PAGE_WIDTH, 0);
    return rc;
}
