#include "compat/abd/pick.h"

#include <math.h>

#include "render/json.h"

const struct dps_block *dps_abd_block(const struct dps_frame *frame, const char *metric)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        if (dps_abd_mask(frame->blocks[i]->table, metric))
            return frame->blocks[i];
    }
    return NULL;
}

uint64_t dps_abd_mask(const struct dps_table *table, const char *names)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (dps_slice_index(dps_slice_of(table->metrics[i].name), names) >= 0)
            mask |= DPS_BIT(i);
    }
    return mask;
}

bool dps_abd_count(const struct dps_values *values, uint64_t mask, uint64_t *count)
{
    *count = 0;
    DPS_EACH_BIT (metric, mask & values->present)
        *count += values->raw[metric];
    return mask & values->present;
}

double dps_abd_level(const struct dps_table *table, const struct dps_values *values, uint64_t mask)
{
    double sum = mask & values->present ? 0 : NAN;
    DPS_EACH_BIT (metric, mask & values->present)
        sum += dps_metric_number(&table->metrics[metric], values->raw[metric]);
    return sum;
}

void dps_abd_put_id(struct dps_buf *buf, const char *key, const char *label)
{
    if (*label && dps_slice_only(dps_slice_of(label), "0123456789"))
        dps_json_u64(buf, key, strtoull(label, NULL, 10));
    else
        dps_json_null(buf, key);
}

void dps_abd_put_count(struct dps_buf *buf, const char *key, const struct dps_values *values,
                       uint64_t mask)
{
    uint64_t count;
    if (dps_abd_count(values, mask, &count))
        dps_json_u64(buf, key, count);
    else
        dps_json_null(buf, key);
}

void dps_abd_put_seconds(struct dps_buf *buf, const char *key, int64_t ns)
{
    long long us = llabs(ns) / 1000;
    dps_json_key(buf, key);
    dps_buf_printf(buf, "%s%lld.%06lld", ns < 0 ? "-" : "", us / 1000000, us % 1000000);
}

bool dps_abd_notes_follow(struct dps_abd_notes *notes, const struct dps_block *block)
{
    if (!block || (block->table == notes->table && block->generation == notes->generation))
        return true;
    dps_abd_notes_free(notes);
    if (!dps_array_reserve(&notes->rows, block->rows.n))
        return false;
    DPS_EACH (row, &block->rows)
        notes->rows.at[notes->rows.n++] = dps_row_ref(*row);
    dps_array_sort(&notes->rows, dps_row_pointers_compare);
    notes->table = block->table;
    notes->generation = block->generation;
    return true;
}

size_t dps_abd_notes_find(const struct dps_abd_notes *notes, const struct dps_row *row,
                          size_t *first)
{
    size_t low = 0, high = notes->rows.n;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (dps_row_compare_bytes(notes->rows.at[middle], row) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < notes->rows.n && !dps_row_compare_bytes(notes->rows.at[high], row))
        high++;
    *first = low;
    return high - low;
}

void dps_abd_notes_free(struct dps_abd_notes *notes)
{
    DPS_EACH (row, &notes->rows)
        dps_row_unref(*row);
    dps_array_free(&notes->rows);
    notes->table = NULL;
}
