/* The page's tables: those of the analyses, then the statistics of each series. */
#include "metric/format.h"
#include "view/report/page/parts.h"
#include "view/report/prose.h"

/* A browser takes seconds to lay out more, and nobody reads them there. */
#define MAX_LINES 1200
#define MAX_OPEN_LINES 24

static void put_rest(struct dps_buf *buf, uint64_t n_lines)
{
    if (n_lines > MAX_LINES)
        dps_buf_printf(buf, "<p class=\"note\">The JSON report has %s more.</p>\n",
                       dps_human_exact(n_lines - MAX_LINES).text);
}

static void put_table(struct dps_buf *buf, const struct dps_result_table *result)
{
    size_t n_rows = dps_result_n_rows(result);
    dps_html_put(buf, n_rows <= MAX_OPEN_LINES ? "<details open><summary>" : "<details><summary>",
                 result->title, "</summary><div class=\"scroll\"><table><thead><tr>");
    for (size_t i = 0; i < result->n_columns; i++)
        dps_html_put(buf, result->columns[i].format ? "<th>" : "<th class=\"text\">",
                     result->columns[i].heading, "");
    dps_buf_puts(buf, "</thead><tbody>\n");
    for (size_t row = 0; row < DPS_MIN(n_rows, MAX_LINES); row++) {
        dps_buf_puts(buf, "<tr>");
        for (size_t i = 0; i < result->n_columns; i++) {
            const struct dps_result_cell *cell = dps_result_at(result, row, i);
            dps_buf_puts(buf, result->columns[i].format ? "<td>" : "<td class=\"text\">");
            dps_html_put(buf, cell->alert ? "<strong>" : "", cell->text,
                         cell->alert ? "</strong>" : "");
        }
        dps_buf_putc(buf, '\n');
    }
    dps_buf_puts(buf, "</tbody></table></div>\n");
    put_rest(buf, n_rows);
    if (result->note)
        dps_html_put(buf, "<p class=\"note\">", result->note, "</p>");
    dps_buf_puts(buf, "</details>\n");
}

void dps_html_put_tables(struct dps_buf *buf, const struct dps_report *report, bool leading)
{
    dps_buf_puts(buf, "<div class=\"sheets\">\n");
    DPS_EACH (result, &report->results.list) {
        if (result->leads == leading)
            put_table(buf, result);
    }
    dps_buf_puts(buf, "</div>\n");
}

struct series_listing {
    struct dps_buf lines;
    bool all;
    uint64_t n_lines;
    struct dps_left_out left_out;
};

static void put_labels(struct dps_buf *buf, const struct dps_table *table,
                       const struct dps_row *row)
{
    for (size_t i = 0; i < table->n_labels; i++) {
        if (*dps_row_label(row, i)) {
            dps_html_put(buf, "<i>", table->labels[i], "</i> ");
            dps_html_put(buf, "", dps_row_label(row, i), " ");
        }
    }
}

static void put_figures(struct dps_buf *buf, const struct dps_metric *metric,
                        const struct dps_summary *summary)
{
    dps_html_put(buf, "<td class=\"text\">", metric->name, "");
    if (summary->n_resets)
        dps_buf_printf(buf, " <strong>%s reset%s</strong>", dps_human_exact(summary->n_resets).text,
                       dps_plural(summary->n_resets));
    if (summary->is_estimate)
        dps_buf_printf(buf, " <strong>%s</strong>", summary->never_ran ? "never ran" : "estimated");
    for (size_t i = 0; i < DPS_N_FIGURES; i++)
        dps_html_put(buf, "<td>", dps_prose_figure(metric, summary, i).text, "");
    dps_buf_putc(buf, '\n');
}

static void list_row(struct series_listing *listing, const struct dps_stats_table *stats,
                     const struct dps_stats_row *row)
{
    const struct dps_table *table = stats->row_map.table;
    const struct dps_summary *next = row->summaries;
    bool is_named = false;
    DPS_EACH_BIT (index, stats->chosen) {
        const struct dps_summary *summary = next++;
        if (!summary->n_samples)
            continue;
        if (!listing->all && dps_series_is_blank(&table->metrics[index], summary)) {
            dps_left_out_add(&listing->left_out, &table->metrics[index], summary);
        } else if (listing->n_lines++ < MAX_LINES) {
            dps_buf_puts(&listing->lines,
                         is_named ? "<tr class=\"same\"><td>" : "<tr><td class=\"text\">");
            if (!is_named)
                put_labels(&listing->lines, table, row->member.row);
            is_named = true;
            if (!table->annotates)
                put_figures(&listing->lines, &table->metrics[index], summary);
        }
    }
}

static void put_listing(struct dps_buf *buf, const struct dps_table *table,
                        const struct series_listing *listing)
{
    dps_html_put(buf, "<details><summary>",
                 table->annotates ? table->metrics->name : dps_table_title(table), "");
    dps_buf_printf(buf, " <span class=\"note\">%s series</span></summary>",
                   dps_human_exact(listing->n_lines).text);
    dps_buf_puts(buf, "<div class=\"scroll\"><table>");
    if (!table->annotates)
        dps_buf_puts(buf, "<thead><tr><td><th class=\"text\">metric<th>total<th>mean<th>p50<th>p95"
                          "<th>p99<th>peak</thead>");
    dps_buf_puts(buf, "<tbody>\n");
    dps_buf_append(buf, &listing->lines);
    dps_buf_puts(buf, "</tbody></table></div>\n");
    put_rest(buf, listing->n_lines);
    dps_buf_puts(buf, "</details>\n");
}

void dps_html_put_series(struct dps_buf *buf, const struct dps_report *report, bool all)
{
    dps_buf_puts(buf, "<h3>Every series</h3>\n");
    struct series_listing listing = { .all = all };
    DPS_EACH (stats, &report->stats.tables) {
        DPS_EACH (row, &stats->rows)
            list_row(&listing, stats, *row);
        if (listing.n_lines)
            put_listing(buf, stats->row_map.table, &listing);
        listing.n_lines = 0;
        dps_buf_clear(&listing.lines);
    }
    dps_buf_free(&listing.lines);
    dps_buf_puts(buf, "<p class=\"note\">Counters show rates, time as a share of one core; gauges "
                      "show levels. Percentiles of over 1,024 distinct values are within 0.4%. ");
    if (dps_prose_left_out(buf, &listing.left_out))
        dps_buf_putc(buf, '.');
    dps_buf_puts(buf, "</p>\n");
}
