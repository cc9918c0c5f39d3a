#include "view/report/series.h"

#include "series/details.h"

#include <math.h>

#include "metric/format.h"
#include "metric/json.h"
#include "view/chart/measure.h"

enum series_column {
    LABELS,
    METRIC,
    WHOLE_HOST,
    KIND,
    UNIT,
    SAMPLES,
    TOTAL,
    MEAN,
    MIN,
    P50,
    P95,
    P99,
    PEAK,
    RESETS,
    EXACT,
    ESTIMATED,
    CAVEAT,
    N_COLUMNS,
};

static const struct dps_result_column series_columns[N_COLUMNS] = {
    [LABELS] = { "labels", "labels", .overflow = DPS_OVERFLOW_OWN_LINE, .style = DPS_ACCENT },
    [METRIC] = { "metric", "metric", .overflow = DPS_OVERFLOW_BREAK },
    [WHOLE_HOST] = { "whole_host" },
    [KIND] = { "kind" },
    [UNIT] = { "unit" },
    [SAMPLES] = { "samples", NULL, dps_human_count },
    [TOTAL] = { "total", "total", dps_human_count },
    [MEAN] = { "mean", "mean", dps_human_count },
    [MIN] = { "min", NULL, dps_human_count },
    [P50] = { "p50", "p50", dps_human_count },
    [P95] = { "p95", "p95", dps_human_count },
    [P99] = { "p99", "p99", dps_human_count },
    [PEAK] = { "peak", "peak", dps_human_count },
    [RESETS] = { "resets", NULL, dps_human_count },
    [EXACT] = { "percentiles_exact", NULL, dps_result_flag },
    [ESTIMATED] = { "estimated", NULL, dps_result_flag },
    [CAVEAT] = { NULL, "" },
};

/* In text, the figures of a row move left by at most this much to make room for its caveat. */
#define MAX_CAVEAT_SHIFT 13

struct series_listing {
    struct dps_table_printer printer;
    struct dps_result_column columns[N_COLUMNS];
    bool all;
    bool is_brief; /* It leaves out levels that never changed, and tables by address. */
    struct dps_buf title, labels, caveat;

    /* For the notes at the end. */
    uint64_t n_zero, n_steady, n_unmeasured; /* Series that were left out. */
    uint64_t n_details;                      /* Buckets and parts of paths that were. */
    uint64_t n_by_address;                   /* Rows that were. */
    bool any_approximate, any_estimate;
};

/* Tables by address have no bound, and their busiest rows stand among the means. */
static bool is_hidden_table(const struct series_listing *listing, const struct dps_table *table)
{
    return listing->is_brief && table->flags & DPS_TABLE_ADDRESSES;
}

/* A note is a constant by nature: its labels are what it has to tell. */
static bool is_hidden_level(const struct series_listing *listing, const struct dps_table *table,
                            const struct dps_metric *metric, const struct dps_summary *summary)
{
    return listing->is_brief && !table->annotates && metric->kind != DPS_COUNTER &&
           summary->n_samples && summary->min == summary->peak && summary->peak != 0;
}

/* A series has nothing to show if it stayed at zero, or if it is a counter that was read once. */
static bool is_listed(const struct series_listing *listing, const struct dps_table *table,
                      const struct dps_metric *metric, const struct dps_summary *summary)
{
    if (!summary->n_samples || listing->all)
        return summary->n_samples;
    if (metric->kind == DPS_COUNTER)
        return summary->total || summary->n_resets || summary->is_estimate;
    return (summary->min != 0 || summary->peak != 0) &&
           !is_hidden_level(listing, table, metric, summary);
}

/* Counts the series of a table that will be listed, but stops at 'enough'. */
static uint64_t count_listed(const struct series_listing *listing,
                             const struct dps_stats_table *stats, uint64_t enough)
{
    uint64_t n = 0;
    for (size_t i = 0; i < stats->rows.n && n < enough; i++) {
        const struct dps_summary *summary = stats->rows.at[i]->summaries;
        DPS_EACH_BIT (index, stats->chosen)
            n += is_listed(listing, stats->intervals.table, &stats->intervals.table->metrics[index],
                           summary++);
    }
    return n;
}

/* Rates of bytes are the widest figures. */
static int figure_width(const struct dps_table *table)
{
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (table->metrics[i].kind == DPS_COUNTER && dps_metric_is_bytes(&table->metrics[i]))
            return 10;
    }
    return 8;
}

/* JSON has one table for all series.  In text, the tables of a source share their headings, the
 * first of which is the source's name. */
static void begin_table(struct series_listing *listing, const struct dps_stats_table *stats)
{
    const struct dps_table *table = stats->intervals.table;
    struct dps_table_printer *printer = &listing->printer;
    struct dps_result_column *columns = listing->columns;
    bool is_text = printer->format == DPS_AS_TEXT;
    bool is_notes = table->annotates && printer->format != DPS_AS_JSON;
    if (printer->format == DPS_AS_JSON && printer->n_rows)
        return;
    if (is_text && !is_notes && !strcmp(columns[METRIC].heading, table->source) &&
        columns[TOTAL].width == figure_width(table))
        return;

    dps_print_table_end(printer);
    columns[METRIC].heading = is_text ? table->source : "metric";
    for (size_t i = TOTAL; i <= PEAK; i++)
        columns[i].width = figure_width(table);
    listing->title.len = 0;
    if (printer->format == DPS_AS_MARKDOWN)
        dps_buf_printf(&listing->title, "Series of %s", table->name);
    else
        dps_buf_puts(&listing->title, is_notes ? table->metrics->name : dps_table_title(table));
    if (printer->format == DPS_AS_HTML)
        dps_buf_printf(&listing->title, " (%s series)",
                       dps_human_exact(count_listed(listing, stats, UINT64_MAX)).text);
    printer->table = (struct dps_result_table){
        .title = is_text && !is_notes ? NULL : dps_buf_str(&listing->title),
        .columns = columns,
        .n_fields = is_notes ? LABELS + 1 : N_COLUMNS, /* A note has labels but no figures. */
    };
}

static void describe_labels(struct series_listing *listing, const struct dps_table *table,
                            const struct dps_row *row)
{
    struct dps_buf *text = &listing->labels;
    text->len = 0;
    if (listing->printer.format == DPS_AS_JSON) {
        dps_json_labels(text, NULL, table, row);
        return;
    }
    for (size_t i = 0; i < table->n_labels; i++) {
        if (*dps_row_label(row, i))
            dps_buf_printf(text, "%s%s=%s", text->len ? " " : "", table->labels[i],
                           dps_row_label(row, i));
    }
    if (dps_table_is_host_wide(table))
        dps_buf_puts(text, text->len ? " " DPS_HOST_WIDE_NOTE : DPS_HOST_WIDE_NOTE);
}

/* Gives the figures their texts, which 'texts' holds.  JSON spares itself that work. */
static void format_figures(struct series_listing *listing, const struct dps_metric *metric,
                           const struct dps_summary *summary, struct dps_result_cell *cells,
                           struct dps_human *texts)
{
    for (size_t i = TOTAL; i <= PEAK; i++) {
        if (!series_columns[i].heading || isnan(cells[i].number))
            continue;
        texts[i] = i == TOTAL ? dps_format_total(metric, summary->total)
                              : dps_format_level(metric, cells[i].number);
        cells[i].text = texts[i].text;
    }
    struct dps_buf *caveat = &listing->caveat;
    if (summary->n_resets)
        dps_buf_puts(caveat, dps_human_counted(summary->n_resets, "reset").text);
    if (summary->is_estimate)
        dps_buf_printf(caveat, "%s%s", caveat->len ? ", " : "",
                       summary->never_ran ? "never ran" : "estimated");
    int shift = caveat->len ? DPS_MIN((int)caveat->len + 2, MAX_CAVEAT_SHIFT) : 0;
    listing->columns[METRIC].width =
        listing->printer.width - 6 * (listing->columns[TOTAL].width + 1) - shift;
    cells[CAVEAT] = (struct dps_result_cell){ dps_scratch_take(caveat), .alert = shift };
}

static void put_series(struct series_listing *listing, const struct dps_table *table,
                       const struct dps_metric *metric, const struct dps_summary *summary,
                       bool is_first_of_row)
{
    const char *labels = dps_buf_str(&listing->labels);
    bool needs_labels = is_first_of_row && (table->n_labels || listing->printer.n_rows || *labels);
    struct dps_result_cell cells[N_COLUMNS] = {
        [LABELS] = { labels, .json = labels, .repeats = !needs_labels },
        [METRIC] = { metric->name },
        [WHOLE_HOST] = { .json = dps_table_is_host_wide(table) ? "true" : "" },
        [KIND] = { dps_metric_kind_name(metric) },
        [UNIT] = { metric->unit },
        [SAMPLES] = { .exact = summary->n_samples },
        [TOTAL] = { .number = summary->has_total ? 0 : NAN,
                    .exact = summary->has_total ? summary->total : 0 },
        [MEAN] = { .number = summary->mean },
        [MIN] = { .number = summary->min },
        [P50] = { .number = summary->p50 },
        [P95] = { .number = summary->p95 },
        [P99] = { .number = summary->p99 },
        [PEAK] = { .number = summary->peak },
        [RESETS] = { .exact = summary->n_resets },
        [EXACT] = { .number = summary->exact },
        [ESTIMATED] = { .number = summary->is_estimate, .json = summary->is_scaled ? NULL : "" },
    };
    struct dps_human texts[N_COLUMNS];
    if (listing->printer.format != DPS_AS_JSON)
        format_figures(listing, metric, summary, cells, texts);
    dps_print_row(&listing->printer, cells);
    listing->any_estimate |= summary->is_estimate;
    listing->any_approximate |= !summary->exact;
}

static void put_row(struct series_listing *listing, const struct dps_stats_table *stats,
                    const struct dps_stats_row *row)
{
    const struct dps_table *table = stats->intervals.table;
    struct dps_table_printer *printer = &listing->printer;
    const struct dps_summary *next = row->summaries;
    bool is_first = true;
    DPS_EACH_BIT (index, stats->chosen) {
        const struct dps_summary *summary = next++;
        const struct dps_metric *metric = &table->metrics[index];
        if (is_hidden_level(listing, table, metric, summary)) {
            listing->n_steady++;
        } else if (!is_listed(listing, table, metric, summary)) {
            bool is_unmeasured = metric->kind == DPS_COUNTER && !summary->has_total;
            *(is_unmeasured ? &listing->n_unmeasured : &listing->n_zero) += summary->n_samples > 0;
        } else if (dps_print_is_full(printer)) {
            printer->n_rows++;
        } else {
            if (is_first)
                describe_labels(listing, table, row->row);
            put_series(listing, table, metric, summary, is_first);
            is_first = false;
        }
    }
}

static void put_notes(const struct series_listing *listing)
{
    const struct dps_table_printer *printer = &listing->printer;
    dps_buf_puts(printer->out, printer->format == DPS_AS_TEXT ? "\n" : "");
    dps_print_note(printer,
                   "Counters show rates, time as a share of one core; gauges show levels.");
    if (listing->any_approximate)
        dps_print_note(printer, "Percentiles of over 1,024 distinct values are within 0.4%.");
    if (listing->any_estimate)
        dps_print_note(printer,
                       "An estimate is scaled up from the time that the event had a counter.");
    struct dps_buf text = { 0 };
    const struct {
        uint64_t n;
        const char *noun, *plural, *why;
    } parts[] = {
        { listing->n_zero, "series", "", "that measured zero" },
        { listing->n_steady, "level", "s", "that did not change" },
        { listing->n_by_address, "row", "s", "of the tables by address" },
        { listing->n_details, "row", "s", "of histograms and paths" },
        { listing->n_unmeasured, "counter", "s", "not measured, for lack of a second reading" },
    };
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        if (parts[i].n)
            dps_buf_printf(&text, "%s %s %s%s %s",
                           text.len ? ", and" : "Left out:", dps_human_exact(parts[i].n).text,
                           parts[i].noun, parts[i].n == 1 ? "" : parts[i].plural, parts[i].why);
    }
    if (text.len) {
        dps_buf_puts(&text, ". See --all.");
        dps_print_note(printer, dps_buf_str(&text));
    }
    dps_scratch_free(&text, printer->out);
}

int dps_report_print_series(const struct dps_report *report, bool all,
                            struct dps_table_printer printer, struct dps_output *out,
                            struct dps_error *err)
{
    struct series_listing listing = { .printer = printer, .all = all };
    listing.is_brief = !all && printer.format == DPS_AS_TEXT && !report->stats.metrics->n &&
                       report->summary.n_ticks > 1;
    listing.printer.indent = 1;
    listing.printer.is_folded = true;
    memcpy(listing.columns, series_columns, sizeof series_columns);
    int rc = 0;
    /* People get the tables of notes in a second pass, after all figures. */
    for (int pass = 0; pass < 2; pass++) {
        DPS_EACH (stats, &report->stats.tables) {
            if (pass != (stats->intervals.table->annotates && printer.format != DPS_AS_JSON))
                continue;
            if (!all && dps_table_is_detail(stats->intervals.table) &&
                !dps_table_select_shown(stats->intervals.table, report->stats.metrics)) {
                listing.n_details += stats->rows.n;
                continue;
            }
            if (is_hidden_table(&listing, stats->intervals.table)) {
                listing.n_by_address += stats->rows.n;
                continue;
            }
            if (count_listed(&listing, stats, 1))
                begin_table(&listing, stats);
            for (size_t i = 0; i < stats->rows.n && !rc; i++) {
                put_row(&listing, stats, stats->rows.at[i]);
                rc = dps_output_drain(out, err);
            }
        }
    }
    dps_print_table_end(&listing.printer);
    put_notes(&listing);
    dps_scratch_free(&listing.title, printer.out);
    dps_scratch_free(&listing.labels, printer.out);
    dps_scratch_free(&listing.caveat, printer.out);
    return rc;
}
