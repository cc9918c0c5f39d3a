/* The report for a terminal or a ticket, as plain text or as GitHub's Markdown. */
#include "render/markup.h"
#include "render/wrap.h"
#include "view/paths/print.h"
#include "view/report/parts.h"
#include "view/report/series.h"
#include "view/report/summary.h"

#define MAX_TABLE_ROWS 12

/* What stands in place of the findings; empty if there are any. */
static const char *lack_of_findings(const struct dps_report *report)
{
    if (report->findings.list.n)
        return "";
    return dps_report_has_lossy_path(report)
               ? "No findings but the drops of followed packets.\n"
               : "No findings: nothing that was recorded shows a limit or a loss.\n";
}

static void put_head(struct dps_buf *out, const struct dps_report *report)
{
    size_t start = out->len;
    dps_text_put_styled(out, DPS_BOLD, report->path);
    dps_text_printf(out, ": host %s, ", report->origin->host);
    dps_report_put_start(out, report);
    dps_buf_printf(out, ", every %s\n", dps_human_ns((double)report->origin->interval_ns).text);
    dps_text_put_styled(out, DPS_DIM, report->origin->command);
    dps_text_end_line(out);
    dps_summary_put_extent(out, &report->summary);
    dps_wrap_since(out, start, DPS_PAGE_WIDTH, 2);
    dps_report_put_caveats(out, report, DPS_AS_TEXT);
}

int dps_report_write_text(const struct dps_report *report, bool all, struct dps_output *out,
                          struct dps_error *err)
{
    struct dps_buf *buf = &out->styled;
    if (!report->summary.span.end_ns) {
        dps_text_printf(buf, "%s: no samples\n", report->path);
        return 0;
    }
    put_head(buf, report);
    const struct dps_paths *paths = dps_paths_of(&report->analyzer);
    if (paths) {
        dps_buf_putc(buf, '\n');
        dps_paths_put_text(buf, paths, DPS_PAGE_WIDTH);
    }
    dps_buf_printf(buf, "\n%s", lack_of_findings(report));
    dps_findings_put_text(buf, &report->findings, dps_report_zero_ns(report), DPS_PAGE_WIDTH);

    struct dps_table_printer printer = { .out = buf,
                                         .width = DPS_PAGE_WIDTH,
                                         .max_rows = all ? 0 : MAX_TABLE_ROWS,
                                         .more_hint = ": see --all" };
    dps_report_print_tables(report, &printer, true, all);
    if (!report->stats.metrics->n) {
        dps_buf_putc(buf, '\n');
        size_t start = buf->len;
        dps_summary_put_rows(buf, &report->summary);
        dps_wrap_since(buf, start, DPS_PAGE_WIDTH, 12);
        dps_report_print_tables(report, &printer, false, all);
    }
    printer.max_rows = 0;
    return dps_report_print_series(report, all, printer, out, err);
}

static void put_markdown_head(struct dps_buf *out, const struct dps_report *report)
{
    dps_markdown_put(out, "\n- Host: ", report->origin->host, "");
    dps_markdown_put(out, ", Linux ", report->origin->kernel, "\n- Start: ");
    dps_report_put_start(out, report);
    dps_buf_printf(out, ", every %s\n", dps_human_ns((double)report->origin->interval_ns).text);
    dps_markdown_put(out, "- Command: ", report->origin->command, "\n");

    struct dps_buf styled = { 0 }, plain = { 0 };
    dps_summary_put_extent(&styled, &report->summary);
    dps_text_paint(&plain, &styled, false);
    for (struct dps_slice rest = dps_buf_slice(&plain); rest.len;) {
        struct dps_slice line = dps_slice_cut(&rest, '\n');
        dps_buf_printf(out, "- %.*s\n", DPS_SLICE_ARGS(line));
    }
    dps_buf_free(&styled);
    dps_scratch_free(&plain, out);
    dps_report_put_caveats(out, report, DPS_AS_MARKDOWN);
}

int dps_report_write_markdown(const struct dps_report *report, bool all, struct dps_output *out,
                              struct dps_error *err)
{
    struct dps_buf *buf = &out->buf;
    dps_markdown_put(buf, "# Report on ", report->path, "\n");
    if (!report->summary.span.end_ns) {
        dps_buf_puts(buf, "\nNo samples.\n");
        return 0;
    }
    put_markdown_head(buf, report);
    dps_buf_printf(buf, "\n## Findings\n\n%s", lack_of_findings(report));
    dps_findings_put_markdown(buf, &report->findings, dps_report_zero_ns(report));
    struct dps_table_printer printer = { .out = buf, .format = DPS_AS_MARKDOWN };
    DPS_EACH (table, &report->results.list)
        dps_print_table(&printer, table);
    return dps_report_print_series(report, all, printer, out, err);
}
