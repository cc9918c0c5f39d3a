#include "view/report/page/page.h"

#include "render/text.h"
#include "view/report/page/parts.h"
#include "view/report/prose.h"

static const char *short_name(const struct dps_run *run)
{
    const char *name = basename(run->report->path);
    return *name ? name : run->report->path;
}

static void put_title(struct dps_buf *buf, const struct dps_run *runs, size_t n_runs)
{
    if (n_runs > 3)
        dps_buf_printf(buf, "%zu runs", n_runs);
    for (size_t i = 0; n_runs <= 3 && i < n_runs; i++)
        dps_html_put(buf, i ? ", " : "", short_name(&runs[i]), "");
}

static void put_head(struct dps_buf *buf, const struct dps_run *runs, size_t n_runs)
{
    dps_buf_printf(buf,
                   "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                   "base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                   "<title>",
                   dps_digest_report_css, dps_digest_report_js);
    put_title(buf, runs, n_runs);
    dps_buf_printf(buf, " - dpscope report</title>\n<style>%s</style>\n</head>\n<body>\n",
                   dps_asset_report_css);
    dps_buf_puts(buf, "<header><h1><small>dpscope report</small> ");
    put_title(buf, runs, n_runs);
    dps_buf_puts(buf, "</h1>\n<nav><a href=\"#findings\">Findings</a> "
                      "<a href=\"#axis0\">Charts</a> <a href=\"#tables\">Tables</a> "
                      "<button id=\"theme\">Light or dark</button></nav></header>\n<main>\n");
}

void dps_html_put_run(struct dps_buf *buf, const struct dps_run *run)
{
    if (!run->number)
        return;
    dps_buf_printf(buf, " <span class=\"run\">run %zu: ", run->number);
    dps_html_put(buf, "", short_name(run), "");
    dps_html_put(buf, *run->report->origin->host ? " on " : "", run->report->origin->host,
                 "</span>");
}

static void put_facts(struct dps_buf *buf, const struct dps_report *report)
{
    const struct dps_run_summary *digest = &report->digest;
    if (!digest->span.end_ns) {
        dps_buf_puts(buf, "<p class=\"caveat\">No samples.</p>\n");
        return;
    }
    dps_html_put(buf, "<p class=\"facts\"><span>host <b>", report->origin->host, "</b></span> ");
    if (*report->origin->kernel)
        dps_html_put(buf, "<span>Linux ", report->origin->kernel, "</span> ");
    dps_html_put(buf, "<span>", dps_human_time(digest->span.start_unix_ns, "%F %T %Z").text, "");
    dps_buf_printf(buf, "%s</span> ", dps_prose_skipped(report).text);
    dps_buf_printf(buf, "<span><b>%s</b>, %s sample%s, every %s</span> ",
                   dps_human_ns((double)(digest->span.end_ns - digest->span.start_ns)).text,
                   dps_human_exact(digest->n_ticks).text, dps_plural(digest->n_ticks),
                   dps_human_ns((double)report->origin->interval_ns).text);
    dps_html_put(buf, "<code>", report->origin->command, "</code></p>\n");
}

static void put_caveats(struct dps_buf *buf, const struct dps_report *report)
{
    const struct dps_command_end *command = &report->digest.command;
    uint64_t n_missed = report->digest.n_missed_ticks;
    if (command->signal || command->status)
        dps_buf_printf(buf, "<p class=\"caveat\">The command %s %lld.</p>\n",
                       command->signal ? "died of signal" : "exited with",
                       (long long)(command->signal ?: command->status));
    if (n_missed)
        dps_buf_printf(buf, "<p class=\"caveat\">%s tick%s missed.</p>\n",
                       dps_human_exact(n_missed).text, dps_plural(n_missed));
    if (!report->finished)
        dps_buf_puts(buf, "<p class=\"caveat\">The recording was still being written, or was cut "
                          "short.</p>\n");
    if (report->n_damaged)
        dps_buf_printf(buf,
                       "<p class=\"caveat\">Damaged in %s place%s: the samples there are "
                       "missing.</p>\n",
                       dps_human_exact(report->n_damaged).text, dps_plural(report->n_damaged));
    DPS_EACH (warning, &report->warnings)
        dps_html_put(buf, "<p class=\"caveat\">Warning: ", *warning, "</p>\n");
    if (report->n_warnings > report->warnings.n)
        dps_buf_printf(buf, "<p class=\"caveat\">And %s more warnings.</p>\n",
                       dps_human_exact(report->n_warnings - report->warnings.n).text);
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
    dps_finding_put_html(buf, finding, dps_buf_str(&link));
    dps_scratch_free(&link, buf);
}

static void put_findings(struct dps_buf *buf, const struct dps_run *run)
{
    const struct dps_findings *findings = &run->report->findings;
    dps_buf_puts(buf, "<section>\n");
    if (!run->number) {
        put_facts(buf, run->report);
        put_caveats(buf, run->report);
    }
    dps_buf_puts(buf, "<h2>Findings");
    dps_html_put_run(buf, run);
    dps_buf_puts(buf, "</h2>\n");
    if (run->number) {
        put_facts(buf, run->report);
        put_caveats(buf, run->report);
    }
    dps_buf_puts(buf, "<ol class=\"findings\">\n");
    DPS_EACH (finding, &findings->list)
        put_finding(buf, run, finding);
    dps_buf_puts(buf, "</ol>\n");
    if (!findings->list.n)
        dps_buf_puts(buf, "<p class=\"clear\">None in what was recorded.</p>\n");
    DPS_EACH (remark, &findings->remarks)
        dps_html_put(buf, "<p class=\"note\">", *remark, "</p>\n");
    dps_html_put_tables(buf, run->report, true);
    dps_buf_puts(buf, "</section>\n");
}

int dps_page_write_report(const struct dps_run *runs, size_t n_runs, bool all,
                          struct dps_output *out, struct dps_error *err)
{
    struct dps_buf *buf = &out->buf;
    put_head(buf, runs, n_runs);
    dps_buf_puts(buf, "<div id=\"findings\">\n");
    for (size_t i = 0; i < n_runs; i++)
        put_findings(buf, &runs[i]);
    dps_buf_puts(buf, "</div>\n");
    dps_html_put_charts(buf, runs, n_runs);

    dps_buf_puts(buf, "<div id=\"tables\">\n");
    for (size_t i = 0; i < n_runs; i++) {
        dps_buf_puts(buf, "<section><h2>Tables");
        dps_html_put_run(buf, &runs[i]);
        dps_buf_puts(buf, "</h2>\n");
        dps_html_put_tables(buf, runs[i].report, false);
        dps_html_put_series(buf, runs[i].report, all);
        dps_buf_puts(buf, "</section>\n");
    }
    dps_buf_printf(buf,
                   "</div>\n</main>\n<footer>Made by dpscope " DPS_VERSION ".</footer>\n"
                   "<script>%s</script>\n</body>\n</html>\n",
                   dps_asset_report_js);
    return dps_output_drain(out, err);
}
