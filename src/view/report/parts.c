#include "view/report/parts.h"

#include "analysis/follow/tables.h"
#include "render/markup.h"
#include "render/wrap.h"

void dps_report_put_start(struct dps_buf *out, const struct dps_report *report)
{
    dps_buf_puts(out, dps_human_time(report->summary.span.start_unix_ns, "%F %T %Z").text);
    if (report->cost.skipped_ns > 0)
        dps_buf_printf(out, " (%s into the recording)",
                       dps_human_offset(report->cost.skipped_ns, false).text);
}

static void put_caveat(struct dps_buf *out, enum dps_print_format format, struct dps_buf *text)
{
    if (format == DPS_AS_HTML)
        dps_html_put(out, "<p class=\"caveat\">", dps_scratch_take(text), "</p>\n");
    else if (format == DPS_AS_MARKDOWN)
        dps_markdown_put(out, "- ", dps_scratch_take(text), "\n");
    else
        dps_wrap_paragraph(out, "", dps_scratch_take(text), DPS_PAGE_WIDTH, 2);
}

void dps_report_put_caveats(struct dps_buf *out, const struct dps_report *report,
                            enum dps_print_format format)
{
    struct dps_buf text = { 0 };
    if (report->n_damaged) {
        if (format == DPS_AS_TEXT)
            dps_text_style(out, DPS_ALERT);
        dps_buf_printf(&text, "Damaged in %s: the samples there are missing.",
                       dps_human_counted(report->n_damaged, "place").text);
        put_caveat(out, format, &text);
    }
    DPS_EACH (warning, &report->warnings) {
        dps_buf_printf(&text, "Warning: %s", *warning);
        put_caveat(out, format, &text);
    }
    if (report->n_warnings > report->warnings.n) {
        dps_buf_printf(&text, "%s more warnings are in 'dpscope export --events'.",
                       dps_human_exact(report->n_warnings - report->warnings.n).text);
        put_caveat(out, format, &text);
    }
    dps_scratch_free(&text, out);
}

bool dps_report_has_lossy_path(const struct dps_report *report)
{
    const struct dps_paths *paths = dps_paths_of(&report->analyzer);
    for (size_t i = 0; paths && i < paths->list.n; i++) {
        if (dps_follow_end_cause(&paths->list.at[i].end))
            return true;
    }
    return false;
}

void dps_report_print_tables(const struct dps_report *report,
                             const struct dps_table_printer *printer, bool leading, bool all)
{
    for (size_t i = 0; i < (all ? report->results.list.n : report->n_telling); i++) {
        const struct dps_result_table *table = &report->results.list.at[i];
        bool is_of_paths =
            table->key &&
            (!strcmp(table->key, DPS_PATHS_TABLE) ||
             (printer->format == DPS_AS_HTML && !strcmp(table->key, DPS_PATH_HOPS_TABLE)));
        if (table->leads == leading && !is_of_paths)
            dps_print_table(printer, table);
    }
}
