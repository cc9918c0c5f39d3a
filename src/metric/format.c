#include "metric/format.h"

#include <string.h>

#define EXACT_LIMIT 1000000000

static bool is_time(const struct dps_metric *metric)
{
    return !strcmp(metric->unit, "ns");
}

bool dps_metric_is_bytes(const struct dps_metric *metric)
{
    return !strcmp(metric->unit, "bytes");
}

struct dps_human dps_format_amount(const struct dps_metric *metric, double value)
{
    if (is_time(metric))
        return dps_human_ns(value);
    if (!strcmp(metric->unit, "%"))
        return dps_human_share(value / 100);
    return dps_metric_is_bytes(metric) ? dps_human_bytes(value) : dps_human_count(value);
}

struct dps_human dps_format_total(const struct dps_metric *metric, uint64_t total)
{
    bool things = !is_time(metric) && !dps_metric_is_bytes(metric);
    return things && total < EXACT_LIMIT ? dps_human_exact(total)
                                         : dps_format_amount(metric, (double)total);
}

struct dps_human dps_human_total(double count)
{
    return count >= 0 && count < EXACT_LIMIT ? dps_human_exact((uint64_t)(count + 0.5))
                                             : dps_human_count(count);
}

const char *dps_format_row(const struct dps_table *table, const struct dps_row *row,
                           struct dps_buf *name)
{
    dps_buf_clear(name);
    for (size_t i = 0; i < table->n_labels; i++) {
        const char *label = dps_row_label(row, i);
        if (!*label || table->minor_labels & DPS_BIT(i))
            continue;
        /* A bare table number after a flow's match would seem to be a part of the match. */
        bool is_table = !strcmp(table->labels[i], "table");
        dps_buf_printf(name, "%s%s%s", name->len ? " " : "", is_table ? "table " : "", label);
    }
    if (dps_table_is_host_wide(table))
        dps_buf_printf(name, "%s" DPS_HOST_WIDE_NOTE, name->len ? " " : "");
    return dps_buf_str(name);
}

static struct dps_human format_rate(const struct dps_metric *metric, double rate, int notation)
{
    if (is_time(metric))
        return dps_human_share(rate / 1e9);
    bool bits = notation & DPS_RATE_BITS && dps_metric_is_bytes(metric);
    struct dps_human out = bits ? dps_human_bits(8 * rate) : dps_format_amount(metric, rate);
    if (notation & DPS_RATE_PER_SECOND)
        strncat(out.text, "/s", sizeof out.text - strlen(out.text) - 1);
    return out;
}

struct dps_human dps_format_level(const struct dps_metric *metric, double value)
{
    return metric->kind == DPS_COUNTER ? format_rate(metric, value, DPS_RATE_PER_SECOND)
                                       : dps_format_amount(metric, value);
}

bool dps_column_counts(const struct dps_table *table, const struct dps_column *column)
{
    return !column->per && dps_table_first(table, column->sum)->kind == DPS_COUNTER;
}

bool dps_column_is_share(const struct dps_table *table, const struct dps_column *column)
{
    const struct dps_metric *metric = dps_table_first(table, column->sum);
    if (column->per)
        return !strcmp(metric->unit, dps_table_first(table, column->per)->unit);
    return metric->kind == DPS_COUNTER && is_time(metric);
}

struct dps_human dps_format_column(const struct dps_table *table, const struct dps_column *column,
                                   double value, int notation)
{
    const struct dps_metric *metric = dps_table_first(table, column->sum);
    if (dps_column_counts(table, column))
        return format_rate(metric, value, notation);
    return dps_column_is_share(table, column) ? dps_human_share(value)
                                              : dps_format_amount(metric, value);
}
