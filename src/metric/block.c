#include "metric/block.h"

#include <math.h>
#include <string.h>

size_t dps_block_position(const struct dps_block *block, uint64_t id)
{
    size_t low = 0;
    for (size_t high = block->rows.n; low < high;) {
        size_t middle = (low + high) / 2;
        if (block->rows.at[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void dps_block_free(struct dps_block *block)
{
    for (size_t i = 0; i < block->rows.n; i++)
        dps_row_unref(block->rows.at[i]);
    dps_array_free(&block->rows);
    dps_array_free(&block->words);
}

bool dps_block_append(struct dps_block *block, struct dps_row *row)
{
    size_t stride = dps_table_stride(block->table);
    if (!dps_array_reserve(&block->words, block->words.n + stride) ||
        !dps_array_push(&block->rows, row)) {
        dps_row_unref(row);
        return false;
    }
    row->slot = (uint32_t)block->rows.n - 1;
    memset(&block->words.at[block->words.n], 0, stride * sizeof(uint64_t));
    block->words.n += stride;
    block->generation++;
    return true;
}

struct dps_row *dps_block_add(struct dps_block *block, const char *const *labels)
{
    struct dps_row *row = dps_row_from_labels(++block->last_id, labels, block->table->n_labels);
    return row && dps_block_append(block, row) ? row : NULL;
}

struct dps_row *dps_block_add_under(struct dps_block *block, const struct dps_row *parent,
                                    const char *const *more)
{
    const char *labels[DPS_MAX_LABELS];
    for (size_t i = 0, at = 0; i < block->table->n_labels; at += strlen(labels[i++]) + 1)
        labels[i] = at < parent->labels_len ? parent->labels + at : *more++;
    return dps_block_add(block, labels);
}

void dps_block_retire(struct dps_block *block, struct dps_row *row)
{
    if (row) {
        row->retired = true;
        block->n_retired++;
    }
}

bool dps_note_set(struct dps_note *note, struct dps_block *notes, const struct dps_row *parent,
                  const char *const *more)
{
    if (!parent || !note->row || parent->id != note->parent_id) {
        dps_block_retire(notes, note->row);
        note->row = parent ? dps_block_add_under(notes, parent, more) : NULL;
        note->parent_id = parent ? parent->id : 0;
    }
    if (note->row)
        dps_values_set(dps_block_values(notes, note->row), 0, 1);
    return note->row || !parent;
}

void dps_values_set_float(struct dps_values *values, size_t metric, double value)
{
    uint64_t raw;
    memcpy(&raw, &value, sizeof raw);
    if (isfinite(value))
        dps_values_set(values, metric, raw);
}

void dps_block_begin(struct dps_block *block)
{
    for (size_t i = 0; i < block->rows.n; i++)
        dps_block_at(block, i)->present = 0;
}

void dps_block_end(struct dps_block *block)
{
    if (!block->n_retired)
        return;

    size_t stride = dps_table_stride(block->table);
    size_t kept = 0;
    for (size_t i = 0; i < block->rows.n; i++) {
        struct dps_row *row = block->rows.at[i];
        if (row->retired && !dps_block_at(block, i)->present) {
            dps_row_unref(row);
            block->n_retired--;
            block->generation++;
            continue;
        }
        memmove(dps_block_at(block, kept), dps_block_at(block, i), stride * sizeof(uint64_t));
        row->slot = (uint32_t)kept;
        block->rows.at[kept++] = row;
    }
    block->rows.n = kept;
    block->words.n = kept * stride;
}
