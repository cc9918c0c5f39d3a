#include "metric/json.h"

void dps_json_labels(struct dps_buf *buf, const char *key, const struct dps_table *table,
                     const struct dps_row *row)
{
    dps_json_open(buf, key, '{');
    const char *label = row->labels;
    for (size_t i = 0; i < table->n_labels; i++, label += strlen(label) + 1) {
        if (*label)
            dps_json_string(buf, table->labels[i], label);
    }
    dps_json_close(buf, '}');
}

void dps_json_put_value(struct dps_buf *buf, const struct dps_metric *metric, uint64_t raw)
{
    if (metric->kind == DPS_COUNTER)
        dps_buf_put_u64(buf, raw);
    else if (metric->kind == DPS_GAUGE)
        dps_buf_put_i64(buf, (int64_t)raw);
    else
        dps_json_put_double(buf, dps_metric_number(metric, raw));
}

void dps_json_series(struct dps_buf *buf, const struct dps_table *table, const struct dps_row *row,
                     size_t metric)
{
    dps_json_string(buf, "metric", table->metrics[metric].name);
    dps_json_labels(buf, "labels", table, row);
    if (dps_table_is_host_wide(table))
        dps_json_bool(buf, "whole_host", true);
    dps_json_string(buf, "kind", dps_metric_kind_name(&table->metrics[metric]));
    dps_json_string(buf, "unit", table->metrics[metric].unit);
}

static void put_list(struct dps_buf *buf, struct dps_field *field)
{
    dps_json_open(buf, field->name, '[');
    while (dps_cursor_left(&field->list)) {
        if (field->kind == DPS_FIELD_UINTS)
            dps_json_u64(buf, NULL, dps_get_varint(&field->list));
        else
            dps_json_string(buf, NULL, dps_get_string(&field->list));
    }
    dps_json_close(buf, ']');
}

void dps_json_fields(struct dps_buf *buf, const char *key, struct dps_cursor fields)
{
    dps_json_open(buf, key, '{');
    struct dps_field field;
    while (dps_field_next(&fields, &field)) {
        if (field.kind == DPS_FIELD_UINT)
            dps_json_u64(buf, field.name, field.uint);
        else if (field.kind == DPS_FIELD_INT)
            dps_json_i64(buf, field.name, field.sint);
        else if (field.kind == DPS_FIELD_FLOAT)
            dps_json_double(buf, field.name, field.real);
        else if (field.kind == DPS_FIELD_TEXT)
            dps_json_string(buf, field.name, field.text);
        else
            put_list(buf, &field);
    }
    dps_json_close(buf, '}');
}
