#include "export/prometheus/snapshot.h"

#include <string.h>

struct dps_snapshot *dps_snapshot_new(const struct dps_table *table, size_t n_rows)
{
    struct dps_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    atomic_init(&snapshot->refs, 1);
    snapshot->block.table = table;
    if (dps_array_reserve(&snapshot->block.rows, n_rows) &&
        dps_array_reserve(&snapshot->block.words, n_rows * dps_table_stride(table)))
        return snapshot;
    dps_snapshot_unref(snapshot);
    return NULL;
}

/* dps_block_append() would take the row's slot from the source's block. */
struct dps_values *dps_snapshot_add(struct dps_snapshot *snapshot, struct dps_row *row,
                                    const struct dps_values *values)
{
    struct dps_block *block = &snapshot->block;
    size_t stride = dps_table_stride(block->table);
    if (!dps_array_reserve(&block->rows, block->rows.n + 1) ||
        !dps_array_reserve(&block->words, block->words.n + stride))
        return NULL;
    block->rows.at[block->rows.n] = dps_row_ref(row);
    block->words.n += stride;
    return memcpy(dps_block_at(block, block->rows.n++), values, stride * sizeof(uint64_t));
}

void dps_snapshot_carry_over(struct dps_snapshot *snapshot, const struct dps_snapshot *before)
{
    const struct dps_block *old = &before->block;
    size_t at = 0;
    for (size_t i = 0; i < snapshot->n_live && old->table == snapshot->block.table; i++) {
        const struct dps_row *row = snapshot->block.rows.at[i];
        struct dps_values *values = dps_block_at(&snapshot->block, i);
        while (at < before->n_live && old->rows.at[at]->id < row->id)
            at++;
        if (!values->present && at < before->n_live && old->rows.at[at] == row)
            memcpy(values, dps_block_at(old, at), dps_table_stride(old->table) * sizeof(uint64_t));
    }
}

bool dps_snapshot_hold(struct dps_snapshot *snapshot, size_t index, const struct dps_values *older,
                       uint64_t serial)
{
    size_t stride = dps_table_stride(snapshot->block.table);
    if (!dps_array_reserve(&snapshot->held_words, snapshot->held_words.n + stride) ||
        !dps_array_push(&snapshot->holds, (struct dps_hold){ index, serial }))
        return false;
    snapshot->held_words.n += stride;
    struct dps_values *held = dps_snapshot_held(snapshot, snapshot->holds.n - 1);
    memcpy(held, dps_block_at(&snapshot->block, index), stride * sizeof(uint64_t));
    DPS_EACH_BIT (metric, older->present)
        held->raw[metric] = older->raw[metric];
    return true;
}

void dps_snapshot_unref(struct dps_snapshot *snapshot)
{
    if (snapshot && !--snapshot->refs) {
        dps_block_free(&snapshot->block);
        dps_array_free(&snapshot->holds);
        dps_array_free(&snapshot->held_words);
        free(snapshot);
    }
}
