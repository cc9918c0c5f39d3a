/* Finds metrics, labels and notes by name.  A recording describes its own tables, so nothing may
 * rely on their order. */
#pragma once

#include "base/map.h"
#include "metric/block.h"
#include "metric/select.h"

/* The sum of those values in 'raw' that 'mask' selects, or NaN if it selects none. */
double dps_metrics_sum(const struct dps_table *table, const uint64_t *raw, uint64_t mask);

/* These are keys for a DPS_MAP(): the address of a block's table, and all of a row's labels. */
static inline struct dps_slice dps_table_key(const struct dps_block *block)
{
    return (struct dps_slice){ (const char *)&block->table, sizeof(void *) };
}

static inline struct dps_slice dps_row_key(const struct dps_row *row)
{
    return (struct dps_slice){ row->labels, row->labels_len };
}

/* A row's label by name; empty if it has none such. */
const char *dps_label_of(const struct dps_table *table, const struct dps_row *row,
                         const char *name);

/* The rows of the latest block of a table of notes, sorted for searching.  All zeros is empty. */
struct dps_note_index {
    const struct dps_table *table; /* NULL until there has been a block. */
    uint64_t generation;
    DPS_ARRAY(struct dps_row *) rows;
};

/* 'block' may be NULL.  Returns false if memory ran out. */
bool dps_note_index_follow(struct dps_note_index *notes, const struct dps_block *block);

/* Returns how many notes 'row' has, which stand together from '*first' on. */
size_t dps_note_index_find(const struct dps_note_index *notes, const struct dps_row *row,
                           const struct dps_row *const **first);

/* Leaves it empty. */
void dps_note_index_free(struct dps_note_index *notes);
