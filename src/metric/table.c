#include "metric/table.h"

#include <string.h>

void dps_metric_set_role(struct dps_metric *metric, uint64_t role, const char *cause)
{
    if (role == DPS_METRIC_BACKGROUND || (role <= DPS_METRIC_LOSS && metric->kind == DPS_COUNTER)) {
        metric->role = (enum dps_metric_role)role;
        metric->cause = role == DPS_METRIC_LOSS ? cause : NULL;
    }
}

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
