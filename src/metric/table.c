#include "metric/table.h"

#include <string.h>

const char *dps_metric_kind_name(const struct dps_metric *metric)
{
    return metric->kind == DPS_COUNTER ? "counter" : "gauge";
}

double dps_metric_number(const struct dps_metric *metric, uint64_t raw)
{
    if (metric->kind == DPS_COUNTER)
        return (double)raw;
    if (metric->kind == DPS_GAUGE)
        return (double)(int64_t)raw;
    double value;
    memcpy(&value, &raw, sizeof value);
    return value;
}

uint64_t dps_table_all(const struct dps_table *table)
{
    return table->n_metrics < DPS_MAX_METRICS ? DPS_BIT(table->n_metrics) - 1 : UINT64_MAX;
}

uint64_t dps_table_counters(const struct dps_table *table)
{
    uint64_t counters = 0;
    for (size_t i = 0; i < table->n_metrics; i++)
        counters |= table->metrics[i].kind == DPS_COUNTER ? DPS_BIT(i) : 0;
    return counters;
}

const struct dps_metric *dps_table_first(const struct dps_table *table, uint64_t mask)
{
    return &table->metrics[__builtin_ctzll(mask)];
}

bool dps_table_is_host_wide(const struct dps_table *table)
{
    const char *first = table->n_metrics ? table->metrics->name : "";
    return !strcmp(first, "drop.packets") || !strcmp(first, "drop.missed_packets");
}
