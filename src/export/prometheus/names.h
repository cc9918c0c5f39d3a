/* What our metrics and labels are called in Prometheus.  Queries depend on it: never changed. */
#pragma once

#include "base/buf.h"
#include "metric/table.h"

#define DPS_PROMETHEUS_PREFIX "dpscope_"

/* False for a table with command lines.  They may hold passwords, and what Prometheus has scraped
 * is kept for long and read by many. */
bool dps_prometheus_exposes(const struct dps_table *table);

/* Whether a metric's values are ns, which Prometheus gets as seconds. */
bool dps_prometheus_is_time(const struct dps_metric *metric);

/* Appends 'prefix' and the rest of a metric's name.  The sum of a histogram gives the name of
 * the whole histogram. */
void dps_prometheus_put_name(struct dps_buf *out, const char *prefix, const struct dps_table *table,
                             size_t metric);

/* The name of the series that have the metric's values, which for a histogram has a suffix. */
void dps_prometheus_put_series_name(struct dps_buf *out, const struct dps_table *table,
                                    size_t metric);

void dps_prometheus_put_label_name(struct dps_buf *out, const char *label);
