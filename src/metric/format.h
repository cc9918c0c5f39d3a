/* A metric's numbers in the units that people read. */
#pragma once

#include "base/buf.h"
#include "metric/row.h"
#include "metric/table.h"
#include "render/units.h"

bool dps_metric_is_bytes(const struct dps_metric *metric);

/* A level or a total: "1.20 MiB", "83 ms", "12.3k". */
struct dps_human dps_format_amount(const struct dps_metric *metric, double value);

/* A total, with every digit if it counts things: people compare it with what they sent. */
struct dps_human dps_format_total(const struct dps_metric *metric, uint64_t total);

/* Like dps_format_total(), for a number of things that has been added up or interpolated. */
struct dps_human dps_human_total(double count);

/* Puts a row's labels, but for the minor ones, into 'name', and returns its text. */
const char *dps_format_row(const struct dps_table *table, const struct dps_row *row,
                           struct dps_buf *name);

/* How to write a rate.  Time per second is always a share of one core, "12.5%". */
enum {
    DPS_RATE_PER_SECOND = 1, /* Ends with "/s", for lack of a heading that does. */
    DPS_RATE_BITS = 2,       /* Bytes are shown as bits. */
};

/* The rate of a counter with "/s", or the level of a gauge. */
struct dps_human dps_format_level(const struct dps_metric *metric, double value);

/* Whether a column's current value is a percentage. */
bool dps_column_is_share(const struct dps_table *table, const struct dps_column *column);

/* A column's current value: a ratio, a rate in 'notation', or a level. */
struct dps_human dps_format_column(const struct dps_table *table, const struct dps_column *column,
                                   double value, int notation);

/* Whether anything but zero is bad news, in this column of this row. */
static inline bool dps_column_alerts(const struct dps_column *column, const struct dps_row *row)
{
    return column->flags & DPS_COLUMN_ALERT || row->flags & DPS_ROW_ALERT;
}

/* Whether a column adds up counters, so that it has a total besides its rate. */
bool dps_column_counts(const struct dps_table *table, const struct dps_column *column);
