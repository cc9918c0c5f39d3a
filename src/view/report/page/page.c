#include "view/report/page/page.h"

#include "render/markup.h"
#include "render/page.h"
#include "view/report/page/charts.h"
#include "view/report/page/paths.h"
#include "view/report/parts.h"
#include "view/report/series.h"

/* A browser takes seconds to lay out a longer table, and nobody reads one there. */
#define MAX_TABLE_ROWS 1200

#define MAX_RUNS_IN_TITLE 3

extern const char dps_asset_report_css[], dps_asset_report_js[];

static void put_head(struct dps_buf *buf, struct dps_page_shell shell, const struct dps_run *runs,
                     size_t n_runs)
{
    struct dps_buf title = { 0 };
    if (n_runs > MAX_RUNS_IN_TITLE)
        dps_buf_printf(&title, "%zu runs", n_runs);
    for (size_t i = 0; n_runs <= MAX_RUNS_IN_TITLE && i < n_runs; i++)
        dps_buf_printf(&title, "%s%s", i ? ", " : "", dps_html_run_name(&runs[i]));
    size_t names_len = title.len;
    dps_buf_puts(&title, " - dpscope report");
    shell.title = dps_buf_str(&title);
    dps_page_begin(buf, &shell);
    title.len = names_len;
    dps_html_put(buf, "<body>\n<header><h1><small>dpscope report</small> ", dps_buf_str(&title),
                 "</h1>\n<nav><a href=\"#findings\">Findings</a> "
                 "<a href=\"#axis0\">Charts</a> <a href=\"#tables\">Tables</a> "
                 "<button id=\"theme\">Dark</button></nav></header>\n<main>\n");
    dps_scratch_free(&title, buf);
}

static void put_facts(struct dps_buf *buf, const struct dps_report *report)
{
    const struct dps_run_summary *summary = &report->summary;
    if (!summary->span.end_ns) {
        dps_buf_puts(buf, "<p class=\"caveat\">No samples.</p>\n");
        return;
    }
    dps_html_put(buf, "<p class=\"facts\"><span>host <b>", report->origin->host, "</b></span> ");
    if (*report->origin->kernel)
        dps_html_put(buf, "<span>Linux ", report->origin->kernel, "</span> ");
    dps_buf_puts(buf, "<span>");
    dps_report_put_start(buf, report);
    dps_buf_printf(buf, "</span> <span><b>%s</b>, %s, every %s</span> ",
                   dps_human_ns((double)(summary->span.end_ns - summary->span.start_ns)).text,
                   dps_human_counted(summary->n_ticks, "sample").text,
                   dps_human_ns((double)report->origin->interval_ns).text);
    dps_html_put(buf, "<code>", report->origin->command, "</code></p>\n");
}

static void put_caveats(struct dps_buf *buf, const struct dps_report *report)
{
    const struct dps_command_end *command = &report->summary.command;
    uint64_t n_missed = report->summary.n_missed_ticks;
    if (command->signal || command->status)
        dps_buf_printf(buf, "<p class=\"caveat\">The command %s %lld.</p>\n",
                       command->signal ? "died of signal" : "exited with",
                       (long long)(command->signal ?: command->status));
    if (n_missed)
        dps_buf_printf(buf, "<p class=\"caveat\">%s missed.</p>\n",
                       dps_human_counted(n_missed, "tick").text);
    if (!report->finished)
        dps_buf_puts(buf, "<p class=\"caveat\">The recording was still being written, or was cut "
                          "short.</p>\n");
    dps_report_put_caveats(buf, report, DPS_AS_HTML);
}

/* The script zooms the charts to the span of a finding when its link is clicked. */
static void put_finding(struct dps_buf *buf, const struct dps_run *run,
                        const struct dps_finding *finding)
{
    struct dps_buf link = { 0 };
    dps_buf_printf(&link,
                   "<a class=\"span\" href=\"#axis%zu\" data-run=\"%zu\" data-from=\"%.6f\" "
                   "data-to=\"%.6f\" data-metrics=\"",
                   run->axis, run->number, dps_run_seconds(run, finding->start_ns),
                   dps_run_seconds(run, finding->end_ns));
    for (size_t i = 0; i < DPS_FINDING_METRICS && finding->metrics[i]; i++)
        dps_html_put(&link, i ? " " : "", finding->metrics[i], "");
    dps_buf_printf(&link, "\">Show %s</a>\n",
                   dps_finding_span(finding, dps_report_zero_ns(run->report)).text);
    dps_finding_put_html(buf, finding, dps_report_zero_ns(run->report), dps_buf_str(&link));
    dps_scratch_free(&link, buf);
}

static void put_heading(struct dps_buf *buf, const char *heading, const struct dps_run *run)
{
    dps_buf_printf(buf, "<h2>%s", heading);
    dps_html_put_run(buf, run);
    dps_buf_puts(buf, "</h2>\n");
}

static void put_tables(const struct dps_table_printer *printer, const struct dps_run *run,
                       bool leading)
{
    dps_buf_puts(printer->out, "<div class=\"tables\">\n");
    dps_report_print_tables(run->report, printer, leading, true);
    dps_buf_puts(printer->out, "</div>\n");
}

static void put_paths(struct dps_buf *buf, const struct dps_run *run)
{
    const struct dps_paths *paths = dps_paths_of(&run->report->analyzer);
    if (!paths)
        return;
    put_heading(buf, "Paths", run);
    dps_html_put_paths(buf, paths);
}

/* The facts of a single run belong to the page's title, and so precede the heading. */
static void put_findings(struct dps_buf *buf, const struct dps_run *run)
{
    const struct dps_findings *findings = &run->report->findings;
    if (run->number)
        put_heading(buf, "Findings", run);
    put_facts(buf, run->report);
    put_caveats(buf, run->report);
    if (!run->number) {
        put_paths(buf, run);
        put_heading(buf, "Findings", run);
    }
    dps_buf_puts(buf, "<ol class=\"findings\">\n");
    DPS_EACH (finding, &findings->list)
        put_finding(buf, run, finding);
    dps_buf_puts(buf, "</ol>\n");
    if (!findings->list.n && dps_report_has_lossy_path(run->report))
        dps_buf_puts(buf, "<p>None but the drops of followed packets.</p>\n");
    else if (!findings->list.n)
        dps_buf_puts(buf, "<p class=\"clear\">None in what was recorded.</p>\n");
    DPS_EACH (remark, &findings->remarks)
        dps_html_put(buf, "<p class=\"note\">", *remark, "</p>\n");
    if (run->number)
        put_paths(buf, run);
}

int dps_page_write_report(const struct dps_run *runs, size_t n_runs, bool all,
                          struct dps_output *out, struct dps_error *err)
{
    struct dps_buf *buf = &out->buf;
    const struct dps_page_shell shell = { .style = dps_asset_report_css,
                                          .script = dps_asset_report_js,
                                          .theme = "auto" };
    const struct dps_table_printer printer = { .out = buf,
                                               .format = DPS_AS_HTML,
                                               .max_rows = MAX_TABLE_ROWS,
                                               .more_hint = ": see the JSON report" };
    put_head(buf, shell, runs, n_runs);
    dps_buf_puts(buf, "<div id=\"findings\">\n");
    for (size_t i = 0; i < n_runs; i++) {
        put_findings(buf, &runs[i]);
        put_tables(&printer, &runs[i], true);
    }
    dps_buf_puts(buf, "</div>\n");
    dps_html_put_charts(buf, runs, n_runs);

    dps_buf_puts(buf, "<div id=\"tables\">\n");
    int rc = 0;
    for (size_t i = 0; !rc && i < n_runs; i++) {
        put_heading(buf, "Tables", &runs[i]);
        put_tables(&printer, &runs[i], false);
        dps_buf_puts(buf, "<h3>Every series</h3>\n");
        rc = dps_report_print_series(runs[i].report, all, printer, out, err);
    }
    dps_buf_puts(buf, "</div>\n</main>\n<footer>Made by dpscope " DPS_VERSION ".</footer>\n");
    dps_page_end(buf, &shell);
    return rc;
}
