/* Finds in frames, by name, the values and notes that ABD's files want.  A recording describes its
 * own tables, so nothing here relies on their order. */
#pragma once

#include "series/watch.h"

#define DPS_ABD_MIB 0x1p20
#define DPS_ABD_GIB 0x1p30

/* The block that has the metric, or NULL. */
const struct dps_block *dps_abd_block(const struct dps_frame *frame, const char *metric);

/* The mask of the metrics with these names, which are separated by blanks. */
uint64_t dps_abd_mask(const struct dps_table *table, const char *names);

/* The sum of a row's values in 'mask'.  False, or NaN, if none of them is there. */
bool dps_abd_count(const struct dps_values *values, uint64_t mask, uint64_t *count);
double dps_abd_level(const struct dps_table *table, const struct dps_values *values, uint64_t mask);

/* Writes a label that is a number as one, and any other as null. */
void dps_abd_put_id(struct dps_buf *buf, const char *key, const char *label);

/* Writes null if none of the values is there. */
void dps_abd_put_count(struct dps_buf *buf, const char *key, const struct dps_values *values,
                       uint64_t mask);

/* Writes a time to the microsecond. */
void dps_abd_put_seconds(struct dps_buf *buf, const char *key, int64_t ns);

/* The rows of the latest block of a table of notes.  All zeros until there has been one. */
struct dps_abd_notes {
    const struct dps_table *table;
    uint64_t generation;
    DPS_ARRAY(struct dps_row *) rows;
};

/* 'block' may be NULL.  Returns false if memory ran out. */
bool dps_abd_notes_follow(struct dps_abd_notes *notes, const struct dps_block *block);

/* Returns how many notes 'row' has, which start at 'rows.at[*first]'. */
size_t dps_abd_notes_find(const struct dps_abd_notes *notes, const struct dps_row *row,
                          size_t *first);

void dps_abd_notes_free(struct dps_abd_notes *notes);
