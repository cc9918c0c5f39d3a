/* The report as GitHub's Markdown. */
#include "render/markup.h"
#include "render/text.h"
#include "view/report/prose.h"
#include "view/report/summary.h"

static void put_result(struct dps_buf *out, const struct dps_result_table *result)
{
    dps_markdown_put(out, "\n## ", result->title, "\n\n|");
    for (size_t i = 0; i < result->n_columns; i++)
        dps_markdown_put(out, " ", result->columns[i].heading, " |");
    dps_buf_puts(out, "\n|");
    for (size_t i = 0; i < result->n_columns; i++)
        dps_buf_puts(out, result->columns[i].format ? "--:|" : "---|");
    for (size_t row = 0; row < dps_result_n_rows(result); row++) {
        dps_buf_puts(out, "\n|");
        for (size_t i = 0; i < result->n_columns; i++)
            dps_markdown_put(out, " ", dps_result_at(result, row, i)->text, " |");
    }
    dps_buf_putc(out, '\n');
    if (result->note)
        dps_markdown_put(out, "\n", result->note, "\n");
}

static void put_head(struct dps_buf *out, const struct dps_report *report)
{
    dps_markdown_put(out, "\n- Host: ", report->origin->host, "");
    dps_markdown_put(out, ", Linux ", report->origin->kernel, "\n");
    dps_buf_printf(out, "- Start: %s%s, every %s\n",
                   dps_human_time(report->digest.span.start_unix_ns, "%F %T %Z").text,
                   dps_prose_skipped(report).text,
                   dps_human_ns((double)report->origin->interval_ns).text);
    dps_markdown_put(out, "- Command: ", report->origin->command, "\n");

    struct dps_buf styled = { 0 }, plain = { 0 };
    dps_summary_put_extent(&styled, &report->digest);
    dps_text_paint(&plain, &styled, false);
    for (struct dps_slice rest = dps_slice_of(dps_buf_str(&plain)); rest.len;) {
        struct dps_slice line = dps_slice_cut(&rest, '\n');
        dps_buf_printf(out, "- %.*s\n", (int)line.len, line.at);
    }
    out->failed |= styled.failed || plain.failed;
    dps_buf_free(&styled);
    dps_buf_free(&plain);

    if (report->n_damaged)
        dps_buf_printf(out, "- Damaged places, whose samples are missing: %s\n",
                       dps_human_exact(report->n_damaged).text);
    DPS_EACH (warning, &report->warnings)
        dps_markdown_put(out, "- Warning: ", *warning, "\n");
}

static void put_series_head(struct dps_buf *out, const struct dps_table *table)
{
    dps_markdown_put(out, "\n## Series of ", table->name,
                     dps_table_is_host_wide(table) ? " " DPS_HOST_WIDE_NOTE : "");
    dps_buf_puts(out, "\n\n| metric | labels |");
    for (size_t i = 0; i < DPS_N_FIGURES; i++)
        dps_buf_printf(out, " %s |", dps_figure_headings[i]);
    dps_buf_puts(out, "\n|---|---|");
    dps_buf_repeat(out, "--:|", DPS_N_FIGURES);
    dps_buf_putc(out, '\n');
}

static void put_series(struct dps_buf *out, const struct dps_table *table,
                       const struct dps_row *row, const struct dps_metric *metric,
                       const struct dps_summary *summary)
{
    struct dps_human caveat = dps_prose_caveat(summary);
    dps_markdown_put(out, "| ", metric->name, "");
    if (*caveat.text)
        dps_markdown_put(out, " (", caveat.text, ")");
    dps_buf_puts(out, " |");
    for (size_t i = 0; i < table->n_labels; i++) {
        if (*dps_row_label(row, i)) {
            dps_markdown_put(out, " ", table->labels[i], "=");
            dps_markdown_put(out, "", dps_row_label(row, i), "");
        }
    }
    for (size_t i = 0; i < DPS_N_FIGURES; i++)
        dps_markdown_put(out, " | ", dps_prose_figure(metric, summary, i).text, "");
    dps_buf_puts(out, " |\n");
}

static int put_table(const struct dps_stats_table *stats, bool all, struct dps_output *out,
                     struct dps_error *err)
{
    const struct dps_table *table = stats->row_map.table;
    size_t n_written = 0;
    int rc = 0;
    for (size_t i = 0; i < stats->rows.n && !rc; i++) {
        const struct dps_summary *next = stats->rows.at[i]->summaries;
        DPS_EACH_BIT (index, stats->chosen) {
            const struct dps_summary *summary = next++;
            const struct dps_metric *metric = &table->metrics[index];
            if (!summary->n_samples || (!all && dps_series_is_blank(metric, summary)))
                continue;
            if (!n_written++)
                put_series_head(&out->buf, table);
            put_series(&out->buf, table, stats->rows.at[i]->member.row, metric, summary);
        }
        rc = dps_output_drain(out, err);
    }
    return rc;
}

int dps_report_write_markdown(const struct dps_report *report, bool all, struct dps_output *out,
                              struct dps_error *err)
{
    dps_markdown_put(&out->buf, "# Report on ", report->path, "\n");
    if (!report->digest.span.end_ns) {
        dps_buf_puts(&out->buf, "\nNo samples.\n");
        return 0;
    }
    put_head(&out->buf, report);
    dps_buf_printf(&out->buf, "\n## Findings\n\n%s",
                   report->findings.list.n ? "" : DPS_NO_FINDINGS "\n");
    dps_findings_put_markdown(&out->buf, &report->findings, dps_report_zero_ns(report));
    DPS_EACH (result, &report->results.list)
        put_result(&out->buf, result);
    int rc = 0;
    for (size_t i = 0; i < report->stats.tables.n && !rc; i++)
        rc = put_table(&report->stats.tables.at[i], all, out, err);
    return rc;
}
