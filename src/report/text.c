/* The report for a terminal or a ticket. */
#include <math.h>

#include "base/text.h"
#include "model/format.h"
#include "report/report.h"
#include "report/summary.h"

#define NAME_WIDTH 30
#define NUMBER_WIDTH 11

struct page {
    struct dps_buf *out;
    bool all;
    uint64_t n_zero;
    bool any_approximate;
};

static void put_head(struct dps_buf *out, const struct dps_report *report)
{
    dps_text_style(out, DPS_BOLD);
    dps_text_put(out, report->path);
    dps_text_style(out, DPS_PLAIN);
    dps_buf_puts(out, ": host ");
    dps_text_put(out, report->origin->host);
    dps_buf_printf(out, ", %s, every %s",
                   dps_human_time(report->digest.span.start_unix_ns, "%F %T %Z").text,
                   dps_human_ns((double)report->origin->interval_ns).text);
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
    for (size_t i = 0; i < report->warnings.n; i++) {
        dps_buf_puts(out, "Warning: ");
        dps_text_put(out, report->warnings.at[i]);
        dps_text_end_line(out);
    }
    if (report->n_warnings > report->warnings.n)
        dps_buf_printf(out, "%s more warnings are in 'dpscope export --events'.\n",
                       dps_human_exact(report->n_warnings - report->warnings.n).text);
}

static void put_cell(struct dps_buf *out, const char *text)
{
    dps_buf_printf(out, " %*s", NUMBER_WIDTH, text);
}

static void put_headings(struct dps_buf *out, const struct dps_table *table)
{
    static const char *const headings[] = { "total", "mean", "p50", "p95", "p99", "peak" };
    dps_buf_putc(out, '\n');
    dps_text_style(out, DPS_HEADING);
    dps_text_fit(out, table->source, 2 + NAME_WIDTH, DPS_LEFT);
    for (size_t i = 0; i < DPS_COUNT(headings); i++)
        put_cell(out, headings[i]);
    dps_text_end_line(out);
}

static void put_labels(struct dps_buf *out, const struct dps_table *table,
                       const struct dps_row *row)
{
    dps_text_style(out, DPS_ACCENT);
    for (size_t i = 0; i < table->n_labels; i++) {
        if (*dps_row_label(row, i)) {
            dps_buf_printf(out, "%s=", table->labels[i]);
            dps_text_put(out, dps_row_label(row, i));
            dps_buf_putc(out, ' ');
        }
    }
    dps_text_end_line(out);
}

static void put_series(struct page *page, const struct dps_metric *metric,
                       const struct dps_summary *summary)
{
    struct dps_buf *out = page->out;
    dps_buf_printf(out, "  %-*s", NAME_WIDTH, metric->name);
    put_cell(out, summary->has_total ? dps_format_total(metric, summary->total).text : "-");
    const double figures[] = { summary->mean, summary->p50, summary->p95, summary->p99,
                               summary->peak };
    for (size_t i = 0; i < DPS_COUNT(figures); i++)
        put_cell(out, isnan(figures[i]) ? "-" : dps_format_level(metric, figures[i]).text);

    if (summary->n_resets) {
        dps_text_style(out, DPS_ALERT);
        dps_buf_printf(out, "  %s reset%s", dps_human_exact(summary->n_resets).text,
                       dps_plural(summary->n_resets));
    }
    page->any_approximate |= !summary->exact;
    dps_text_end_line(out);
}

static bool stayed_zero(const struct dps_metric *metric, const struct dps_summary *summary)
{
    if (metric->kind == DPS_COUNTER)
        return summary->total == 0 && !summary->n_resets;
    return summary->min == 0 && summary->peak == 0;
}

/* 'headed' is the source whose headings were printed last. */
static void put_row(struct page *page, const struct dps_stats_table *stats,
                    const struct dps_stats_row *row, const char **headed)
{
    const struct dps_table *table = stats->roster.table;
    const struct dps_summary *next = row->summaries;
    bool named = false;
    DPS_EACH_BIT (index, stats->chosen) {
        const struct dps_summary *summary = next++;
        if (!summary->n_samples)
            continue;
        if (!page->all && stayed_zero(&table->metrics[index], summary)) {
            page->n_zero++;
            continue;
        }

        bool same_source = !strcmp(*headed, table->source);
        if (!same_source)
            put_headings(page->out, table);
        *headed = table->source;
        if (!named && (table->n_labels || same_source))
            put_labels(page->out, table, row->member.row);
        named = true;
        put_series(page, &table->metrics[index], summary);
    }
}

/* A note has labels to show, but no figures. */
static void put_note(struct page *page, const struct dps_table *table, const struct dps_row *row,
                     bool first)
{
    if (first) {
        dps_buf_putc(page->out, '\n');
        dps_text_style(page->out, DPS_HEADING);
        dps_buf_printf(page->out, "%s\n", table->metrics[0].name);
    }
    put_labels(page->out, table, row);
}

static int put_tables(struct page *page, const struct dps_report *report, bool notes,
                      struct dps_output *out, struct dps_error *err)
{
    int rc = 0;
    const char *headed = "";
    for (size_t i = 0; i < report->stats.tables.n; i++) {
        const struct dps_stats_table *stats = &report->stats.tables.at[i];
        if (notes != (stats->roster.table->annotates != NULL))
            continue;
        for (size_t j = 0; j < stats->rows.n && !rc; j++) {
            if (notes)
                put_note(page, stats->roster.table, stats->rows.at[j]->member.row, j == 0);
            else
                put_row(page, stats, stats->rows.at[j], &headed);
            rc = dps_output_drain(out, err);
        }
    }
    return rc;
}

static void put_foot(const struct page *page)
{
    struct dps_buf *out = page->out;
    dps_buf_putc(out, '\n');
    dps_text_style(out, DPS_DIM);
    dps_buf_puts(out, "Counters show rates, time as a share of one core; gauges show levels.\n");
    if (page->any_approximate) {
        dps_text_style(out, DPS_DIM);
        dps_buf_puts(out, "Percentiles of over 1,024 distinct values are within 0.4%.\n");
    }
    if (page->n_zero) {
        dps_text_style(out, DPS_DIM);
        dps_buf_printf(out,
                       "%s series that showed only zero, or no increase, %s left out: see --all.\n",
                       dps_human_exact(page->n_zero).text, page->n_zero == 1 ? "is" : "are");
    }
}

int dps_report_write_text(const struct dps_report *report, bool all, struct dps_output *out,
                          struct dps_error *err)
{
    struct page page = { .out = &out->styled, .all = all };
    if (!report->digest.span.end_ns) {
        dps_text_put(page.out, report->path);
        dps_buf_puts(page.out, ": no samples\n");
        return 0;
    }
    put_head(page.out, report);
    put_caveats(page.out, report);
    if (!report->stats.metrics->n) {
        dps_buf_putc(page.out, '\n');
        dps_summary_put_rows(page.out, &report->digest);
    }

    int rc =
        put_tables(&page, report, false, out, err) ?: put_tables(&page, report, true, out, err);
    put_foot(&page);
    return rc;
}
