#include "compat/abd/pick.h"

#include <math.h>

#include "render/json.h"

const struct dps_block *dps_abd_block(const struct dps_frame *frame, const char *metric)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        if (dps_metrics_named(frame->blocks[i]->table, metric))
            return frame->blocks[i];
    }
    return NULL;
}

double dps_abd_level(const struct dps_table *table, const uint64_t *raw, uint64_t mask)
{
    double sum = mask ? 0 : NAN;
    DPS_EACH_BIT (metric, mask)
        sum += dps_metric_number(&table->metrics[metric], raw[metric]);
    return sum;
}

void dps_abd_put_id(struct dps_buf *buf, const char *key, const char *label)
{
    if (*label && dps_slice_only(dps_slice_of(label), "0123456789"))
        dps_json_u64(buf, key, strtoull(label, NULL, 10));
    else
        dps_json_null(buf, key);
}

void dps_abd_put_count(struct dps_buf *buf, const char *key, const uint64_t *raw, uint64_t mask)
{
    if (mask)
        dps_json_u64(buf, key, raw[__builtin_ctzll(mask)]);
    else
        dps_json_null(buf, key);
}

void dps_abd_put_seconds(struct dps_buf *buf, const char *key, int64_t ns)
{
    long long us = llabs(ns) / 1000;
    dps_json_key(buf, key);
    dps_buf_printf(buf, "%s%lld.%06lld", ns < 0 ? "-" : "", us / 1000000, us % 1000000);
}

bool dps_abd_follow(struct dps_intervals *intervals, struct dps_intervals setup,
                    const struct dps_frame *frame, const struct dps_block *block)
{
    if (intervals->table != block->table) {
        dps_intervals_free(intervals);
        *intervals = setup;
        intervals->table = block->table;
        intervals->metrics = dps_table_all(block->table);
    }
    return dps_intervals_add(intervals, frame, block);
}
