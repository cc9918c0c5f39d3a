/* A metric's numbers in the units that people read. */
#pragma once

#include "base/units.h"
#include "metric/table.h"

/* A level or a total: "1.20 MiB", "83 ms", "12.3k". */
struct dps_human dps_format_amount(const struct dps_metric *metric, double value);

/* A total, with every digit if it counts things: people compare it with what they sent. */
struct dps_human dps_format_total(const struct dps_metric *metric, uint64_t total);

/* An increase per second.  Time per second is a share of one core, "12.5%"; the others end with
 * 'suffix'. */
struct dps_human dps_format_rate(const struct dps_metric *metric, double rate, const char *suffix);

/* The rate of a counter with "/s", or the level of a gauge. */
struct dps_human dps_format_level(const struct dps_metric *metric, double value);

/* Whether a column's current value is a percentage. */
bool dps_column_is_share(const struct dps_table *table, const struct dps_column *column);

/* A column's current value: a ratio, a rate that ends with 'suffix', or a level. */
struct dps_human dps_format_column(const struct dps_table *table, const struct dps_column *column,
                                   double value, const char *suffix);

/* Whether a column adds up counters, so that it has a total besides its rate. */
bool dps_column_counts(const struct dps_table *table, const struct dps_column *column);
