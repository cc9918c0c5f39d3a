/* A block: the rows of one table and their values at one instant.  Its maker reuses it from frame
 * to frame, so a steady set of rows costs no allocation. */
#pragma once

#include "base/array.h"
#include "metric/row.h"
#include "metric/table.h"

/* One row's values.  An absent value's bits mean nothing. */
struct dps_values {
    uint64_t present;
    uint64_t raw[];
};

struct dps_block {
    const struct dps_table *table;
    DPS_ARRAY(struct dps_row *) rows; /* In order of id. */
    DPS_ARRAY(uint64_t) words;        /* A struct dps_values for each row. */
    uint64_t generation;              /* Changes whenever 'rows' does. */

    /* Changes, and with it every row, when the frames go on from another run of their sampler.
     * What counters did between two runs is unknown. */
    uint64_t run;

    bool follows_loss; /* The table's block before this one is missing from the recording. */

    /* May be NULL.  Rows that stand at zero, and that the block will have once they count.  They
     * are for /metrics, and are not recorded. */
    const struct dps_block *expected;

    uint64_t last_id;
    size_t n_retired;
};

/* The words that one row takes. */
static inline size_t dps_table_stride(const struct dps_table *table)
{
    return 1 + table->n_metrics;
}

static inline struct dps_values *dps_block_at(const struct dps_block *block, size_t index)
{
    return (struct dps_values *)&block->words.at[index * dps_table_stride(block->table)];
}

static inline bool dps_values_has(const struct dps_values *values, size_t metric)
{
    return values->present >> metric & 1;
}

/* The index of the first row whose id is at least 'id', or the number of rows if there is none. */
size_t dps_block_position(const struct dps_block *block, uint64_t id);

/* The index of the row with this id, or the number of rows. */
static inline size_t dps_block_find(const struct dps_block *block, uint64_t id)
{
    size_t index = dps_block_position(block, id);
    return index < block->rows.n && block->rows.at[index]->id == id ? index : block->rows.n;
}

void dps_block_free(struct dps_block *block);

/* The rest is for a block's maker: a source or the decoder. */

/* Takes over the caller's reference to 'row', even if it returns false for lack of memory. */
bool dps_block_append(struct dps_block *block, struct dps_row *row);

/* Adds a row with the table's number of 'labels' and no value yet.  The block owns it.  Returns
 * NULL if memory ran out.  Pointers to values do not survive this call. */
struct dps_row *dps_block_add(struct dps_block *block, const char *const *labels);

/* Like dps_block_add(), for a row that has the labels of 'parent' and then those of 'more'. */
struct dps_row *dps_block_add_under(struct dps_block *block, const struct dps_row *parent,
                                    const char *const *more);

/* Ends a row's life, and the caller's use of the pointer.  Values that it was given in the current
 * frame are still delivered, as its last.  Takes NULL. */
void dps_block_retire(struct dps_block *block, struct dps_row *row);

static inline struct dps_values *dps_block_values(struct dps_block *block,
                                                  const struct dps_row *row)
{
    return dps_block_at(block, row->slot);
}

static inline void dps_values_set(struct dps_values *values, size_t metric, uint64_t raw)
{
    values->present |= DPS_BIT(metric);
    values->raw[metric] = raw;
}

/* Adds to a value, which counts as zero while it is absent. */
static inline void dps_values_add(struct dps_values *values, size_t metric, uint64_t amount)
{
    uint64_t before = dps_values_has(values, metric) ? values->raw[metric] : 0;
    dps_values_set(values, metric, before + amount);
}

/* NaN and the infinities leave the value absent. */
void dps_values_set_float(struct dps_values *values, size_t metric, double value);

/* A row of a table of notes, which lasts as long as the row that it annotates. */
struct dps_note {
    struct dps_row *row; /* NULL if there is none at present. */
    uint64_t parent_id;
};

/* Once a frame: gives the note of 'parent' its value, and makes it with the labels 'more' if that
 * is a new parent.  A NULL 'parent' ends the note.  False if memory ran out. */
bool dps_note_set(struct dps_note *note, struct dps_block *notes, const struct dps_row *parent,
                  const char *const *more);

/* Around each reading: the first makes every value absent, the second drops the retired rows. */
void dps_block_begin(struct dps_block *block);
void dps_block_end(struct dps_block *block);
