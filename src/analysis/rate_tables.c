#include "analysis/rate_tables.h"

#include <ctype.h>
#include <math.h>

#include "analysis/analysis.h"
#include "series/histogram.h"

#define ROWS_KEPT 10

static double sum_of(const struct dps_stats_table *stats, const struct dps_stats_row *row,
                     uint64_t mask, bool totals)
{
    double sum = NAN;
    DPS_EACH_BIT (metric, mask) {
        const struct dps_summary *summary =
            &row->summaries[__builtin_popcountll(stats->chosen & (DPS_BIT(metric) - 1))];
        double figure = totals && summary->has_total ? (double)summary->total : summary->mean;
        if (!isnan(figure))
            sum = isnan(sum) ? figure : sum + figure;
    }
    return sum;
}

static void put_figure(struct dps_result_tables *results, const struct dps_stats_table *stats,
                       const struct dps_stats_row *row, const struct dps_column *column)
{
    const struct dps_table *table = stats->intervals.table;
    double value = sum_of(stats, row, column->sum, false);
    if (column->per)
        value = dps_ratio(value, sum_of(stats, row, column->per, false));
    struct dps_human text =
        dps_format_column(table, column, isfinite(value) ? value : 0, DPS_RATE_PER_SECOND);
    bool alert = value > 0 && dps_column_alerts(column, row->row);
    dps_result_cell(results, (struct dps_result_cell){ text.text, value, .alert = alert });
}

static const char *lower(struct dps_result_tables *results, const char *heading)
{
    char *text = (char *)dps_result_printf(results, "%s", heading);
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

/* Rows rank by the total of the first column.  Those in which only other columns moved come last.
 */
static double rank_of(const struct dps_stats_table *stats, const struct dps_stats_row *row)
{
    const struct dps_table *table = stats->intervals.table;
    for (size_t i = 0; i < table->n_columns; i++) {
        double total = sum_of(stats, row, table->columns[i].sum & stats->chosen, true);
        if (total > 0)
            return i ? -1 / total : total;
    }
    return 0;
}

static void describe_table(struct dps_result_tables *results, const struct dps_stats_table *stats)
{
    const struct dps_table *table = stats->intervals.table;
    struct dps_result_column columns[1 + DPS_MAX_COLUMNS] = { { NULL, "name" } };
    const struct dps_column *shown[DPS_MAX_COLUMNS];
    size_t n_shown = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        const struct dps_column *column = &table->columns[i];
        if (column->flags & DPS_COLUMN_RANK_ONLY || (column->sum | column->per) & ~stats->chosen)
            continue;
        shown[n_shown++] = column;
        columns[n_shown] =
            (struct dps_result_column){ NULL, lower(results, column->heading), dps_human_count };
    }
    if (!n_shown)
        return;

    struct ranked {
        double rank;
        const struct dps_stats_row *row;
    };
    DPS_BEST(struct ranked, ROWS_KEPT) best = { 0 };
    size_t n_active = 0;
    DPS_EACH (row, &stats->rows) {
        struct ranked ranked = { rank_of(stats, *row), *row };
        n_active += ranked.rank != 0;
        if (ranked.rank != 0)
            dps_best_offer(&best, &ranked);
    }

    /* Headings make poor keys, and the series have the same figures with labels and units. */
    const char *title = dps_result_printf(results, "Means of %s", table->name);
    dps_result_begin(results, NULL, dps_title_of_top(results, title, best.n, n_active), columns,
                     1 + n_shown);
    bool is_by_namespace = table->n_labels && !strcmp(table->labels[0], "netns");
    struct dps_buf name = { 0 };
    for (size_t i = 0; i < best.n; i++) {
        const char *text = dps_format_row(table, best.at[i].row->row, &name);
        dps_result_text(results, *text ? text : is_by_namespace ? "host" : "-");
        for (size_t j = 0; j < n_shown; j++)
            put_figure(results, stats, best.at[i].row, shown[j]);
    }
    dps_result_end(results, false, NULL);
    results->failed |= name.failed;
    dps_buf_free(&name);
}

/* Whether a counter of the table's columns rose, a level that is no mere setting changed, or an
 * alert stood. */
static bool has_moved(const struct dps_stats_table *stats)
{
    const struct dps_table *table = stats->intervals.table;
    uint64_t shown = 0, alerts = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        shown |= table->columns[i].sum;
        alerts |= table->columns[i].flags & DPS_COLUMN_ALERT ? table->columns[i].sum : 0;
    }
    DPS_EACH (row, &stats->rows) {
        const struct dps_summary *next = (*row)->summaries;
        DPS_EACH_BIT (i, stats->chosen) {
            const struct dps_summary *summary = next++;
            bool varies =
                table->metrics[i].role != DPS_METRIC_BACKGROUND && summary->min < summary->peak;
            if (shown & DPS_BIT(i) &&
                (summary->total || varies || (alerts & DPS_BIT(i) && summary->peak > 0)))
                return true;
        }
    }
    return false;
}

void dps_describe_rates(struct dps_result_tables *results, const struct dps_stats *stats,
                        bool moved)
{
    DPS_EACH (each, &stats->tables) {
        struct dps_slice source = dps_slice_of(each->intervals.table->source);
        if (dps_slice_index(source, "cpu memory process bpf perf sampler follow") < 0 &&
            !dps_table_is_histogram(each->intervals.table) && has_moved(each) == moved)
            describe_table(results, each);
    }
}
