#include "export/prometheus/names.h"

#include "base/slice.h"
#include "series/histogram.h"

bool dps_prometheus_exposes(const struct dps_table *table)
{
    for (size_t i = 0; i < table->n_labels; i++) {
        if (!strcmp(table->labels[i], "cmdline"))
            return false;
    }
    return true;
}

bool dps_prometheus_is_time(const struct dps_metric *metric)
{
    return !strcmp(metric->unit, "ns");
}

void dps_prometheus_put_name(struct dps_buf *out, const char *prefix, const struct dps_table *table,
                             size_t metric)
{
    const struct dps_metric *own = &table->metrics[metric];
    bool is_time = dps_prometheus_is_time(own);
    const char *suffix = is_time ? strrchr(own->name, '_') : NULL;
    const char *end = suffix && !strcmp(suffix, "_ns") ? suffix : strchr(own->name, '\0');
    dps_buf_puts(out, prefix);
    for (const char *at = own->name; at < end; at++)
        dps_buf_putc(out, *at == '.' ? '_' : *at);
    if (dps_table_is_scaled(table) && metric == DPS_SCALED_COUNT)
        dps_buf_puts(out, "_raw");
    dps_buf_puts(out, is_time ? "_seconds" : "");
    bool names_histogram = table->flags & DPS_TABLE_HISTOGRAM && metric == DPS_HISTOGRAM_SUM;
    dps_buf_puts(out, own->kind == DPS_COUNTER && !names_histogram ? "_total" : "");
}

void dps_prometheus_put_series_name(struct dps_buf *out, const struct dps_table *table,
                                    size_t metric)
{
    bool is_histogram = table->flags & DPS_TABLE_HISTOGRAM;
    dps_prometheus_put_name(out, DPS_PROMETHEUS_PREFIX, table,
                            is_histogram ? DPS_HISTOGRAM_SUM : metric);
    if (is_histogram)
        dps_buf_puts(out, metric == DPS_HISTOGRAM_SUM ? "_sum" : "_count");
}

/* The prefix is the one that Prometheus itself gives to a label that clashes with its own. */
void dps_prometheus_put_label_name(struct dps_buf *out, const char *label)
{
    if (dps_slice_index(dps_slice_of(label), "job instance le quantile") >= 0)
        dps_buf_puts(out, "exported_");
    dps_buf_puts(out, label);
}
