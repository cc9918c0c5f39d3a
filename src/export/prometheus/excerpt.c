#include "export/prometheus/excerpt.h"

#include <string.h>

struct dps_excerpt *dps_excerpt_new(const struct dps_table *table, size_t n_rows)
{
    struct dps_excerpt *excerpt = calloc(1, sizeof *excerpt);
    if (!excerpt)
        return NULL;
    atomic_init(&excerpt->refs, 1);
    excerpt->block.table = table;
    if (dps_array_reserve(&excerpt->block.rows, n_rows) &&
        dps_array_reserve(&excerpt->block.words, n_rows * dps_table_stride(table)))
        return excerpt;
    dps_excerpt_unref(excerpt);
    return NULL;
}

/* dps_block_append() would take the row's slot from the source's block. */
struct dps_values *dps_excerpt_add(struct dps_excerpt *excerpt, struct dps_row *row,
                                   const struct dps_values *values)
{
    struct dps_block *block = &excerpt->block;
    size_t stride = dps_table_stride(block->table);
    if (!dps_array_reserve(&block->rows, block->rows.n + 1) ||
        !dps_array_reserve(&block->words, block->words.n + stride))
        return NULL;
    block->rows.at[block->rows.n] = dps_row_ref(row);
    block->words.n += stride;
    return memcpy(dps_block_at(block, block->rows.n++), values, stride * sizeof(uint64_t));
}

bool dps_excerpt_hold(struct dps_excerpt *excerpt, size_t index, const struct dps_values *older,
                      uint64_t serial)
{
    size_t stride = dps_table_stride(excerpt->block.table);
    if (!dps_array_reserve(&excerpt->held_words, excerpt->held_words.n + stride) ||
        !dps_array_push(&excerpt->holds, (struct dps_hold){ index, serial }))
        return false;
    excerpt->held_words.n += stride;
    struct dps_values *held = dps_excerpt_held(excerpt, excerpt->holds.n - 1);
    memcpy(held, dps_block_at(&excerpt->block, index), stride * sizeof(uint64_t));
    DPS_EACH_BIT (metric, older->present)
        held->raw[metric] = older->raw[metric];
    return true;
}

struct dps_excerpt *dps_excerpt_ref(struct dps_excerpt *excerpt)
{
    excerpt->refs++;
    return excerpt;
}

void dps_excerpt_unref(struct dps_excerpt *excerpt)
{
    if (excerpt && !--excerpt->refs) {
        dps_block_free(&excerpt->block);
        dps_array_free(&excerpt->holds);
        dps_array_free(&excerpt->held_words);
        free(excerpt);
    }
}
