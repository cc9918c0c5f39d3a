#include "analysis/rate_tables.h"

#include <ctype.h>
#include <math.h>

#include "analysis/accumulators.h"
#include "metric/format.h"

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

static bool is_shown(const struct dps_stats_table *stats, const struct dps_column *column)
{
    return !(column->flags & DPS_COLUMN_RANK_ONLY) &&
           !((column->sum | column->per) & ~stats->chosen);
}

static void put_figure(struct dps_result_tables *results, const struct dps_stats_table *stats,
                       const struct dps_stats_row *row, const struct dps_column *column)
{
    const struct dps_table *table = stats->row_map.table;
    double value = sum_of(stats, row, column->sum, false);
    if (column->per)
        value = dps_ratio(value, sum_of(stats, row, column->per, false));
    struct dps_human text =
        dps_format_column(table, column, isfinite(value) ? value : 0, DPS_RATE_PER_SECOND);
    bool alert = value > 0 && dps_column_alerts(column, row->member.row);
    dps_result_cell(results, (struct dps_result_cell){ text.text, value, .alert = alert });
}

static const char *lower(struct dps_result_tables *results, const char *heading)
{
    char *text = (char *)dps_result_printf(results, "%s", heading);
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

static void begin(struct dps_result_tables *results, const struct dps_stats_table *stats,
                  size_t n_active)
{
    const struct dps_table *table = stats->row_map.table;
    struct dps_result_column columns[1 + DPS_MAX_COLUMNS] = { { NULL, "name" } };
    size_t n = 1;
    for (size_t i = 0; i < table->n_columns; i++) {
        const char *heading = table->columns[i].heading;
        if (is_shown(stats, &table->columns[i]))
            columns[n++] =
                (struct dps_result_column){ NULL, lower(results, heading), dps_human_count };
    }
    const char *title = dps_result_printf(results, "Means of %s", table->name);
    if (n_active > ROWS_KEPT)
        title = dps_result_printf(results, "%s: the top %d of %s", title, ROWS_KEPT,
                                  dps_human_exact(n_active).text);
    /* Headings make poor keys, and the series have the same figures with labels and units. */
    dps_result_begin(results, NULL, title, columns, n);
}

/* Rows rank by the total of the first column.  Those in which only other columns moved come last.
 */
static double rank_of(const struct dps_stats_table *stats, const struct dps_stats_row *row)
{
    const struct dps_table *table = stats->row_map.table;
    for (size_t i = 0; i < table->n_columns; i++) {
        double total = sum_of(stats, row, table->columns[i].sum & stats->chosen, true);
        if (total > 0)
            return i ? -1 / total : total;
    }
    return 0;
}

static void describe_table(struct dps_result_tables *results, const struct dps_stats_table *stats)
{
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

    const struct dps_table *table = stats->row_map.table;
    struct dps_buf name = { 0 };
    begin(results, stats, n_active);
    for (size_t i = 0; i < best.n; i++) {
        const char *text = dps_format_row(table, best.at[i].row->member.row, &name);
        dps_result_text(results, *text ? text : "-");
        for (size_t j = 0; j < table->n_columns; j++) {
            if (is_shown(stats, &table->columns[j]))
                put_figure(results, stats, best.at[i].row, &table->columns[j]);
        }
    }
    dps_result_end(results, false, NULL);
    results->failed |= name.failed;
    dps_buf_free(&name);
}

void dps_describe_rates(struct dps_result_tables *results, const struct dps_stats *stats)
{
    DPS_EACH (each, &stats->tables) {
        const struct dps_table *table = each->row_map.table;
        bool any_shown = false;
        for (size_t i = 0; i < table->n_columns; i++)
            any_shown |= is_shown(each, &table->columns[i]);
        if (any_shown &&
            dps_slice_index(dps_slice_of(table->source), "cpu memory process bpf perf sampler") < 0)
            describe_table(results, each);
    }
}
