/* The one JSON spelling of labels, values and event fields, shared by all outputs. */
#pragma once

#include "metric/event.h"
#include "metric/row.h"
#include "metric/table.h"
#include "render/json.h"

/* An object of the labels that apply to 'row'. */
void dps_json_labels(struct dps_buf *buf, const char *key, const struct dps_table *table,
                     const struct dps_row *row);

/* The bare number, exact if it is an integer. */
void dps_json_put_value(struct dps_buf *buf, const struct dps_metric *metric, uint64_t raw);

/* The members that say which series an object is about: metric, labels, kind and unit. */
void dps_json_series(struct dps_buf *buf, const struct dps_table *table, const struct dps_row *row,
                     size_t metric);

void dps_json_fields(struct dps_buf *buf, const char *key, struct dps_cursor fields);
