#include "compat/abd/pick.h"

#include "render/json.h"

const struct dps_block *dps_abd_block(const struct dps_frame *frame, const char *metric)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        if (dps_metrics_named(frame->blocks[i]->table, metric))
            return frame->blocks[i];
    }
    return NULL;
}

void dps_abd_put_id(struct dps_buf *buf, const char *key, const char *label)
{
    bool is_number = *label && dps_slice_only(dps_slice_of(label), "0123456789");
    dps_json_sum(buf, key, strtoull(label, NULL, 10), is_number);
}

void dps_abd_put_count(struct dps_buf *buf, const char *key, const uint64_t *raw, uint64_t mask)
{
    dps_json_sum(buf, key, mask ? raw[__builtin_ctzll(mask)] : 0, mask);
}

void dps_abd_put_seconds(struct dps_buf *buf, const char *key, int64_t ns)
{
    long long us = llabs(ns) / 1000;
    dps_json_key(buf, key);
    dps_buf_printf(buf, "%s%lld.%06lld", ns < 0 ? "-" : "", us / 1000000, us % 1000000);
}

bool dps_abd_follow(struct dps_intervals *intervals, const struct dps_interval_consumer *consumer,
                    int64_t start_ns, const struct dps_frame *frame, const struct dps_block *block)
{
    if (intervals->table != block->table) {
        dps_intervals_free(intervals);
        *intervals = (struct dps_intervals){ .table = block->table,
                                             .consumer = consumer,
                                             .metrics = dps_table_all(block->table),
                                             .state_size = sizeof(struct dps_abd_usage),
                                             .start_ns = start_ns };
    }
    return dps_intervals_add(intervals, frame, block);
}
