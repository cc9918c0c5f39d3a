#include "series/lookup.h"

#include <math.h>

double dps_metrics_sum(const struct dps_table *table, const uint64_t *raw, uint64_t mask)
{
    double sum = mask ? 0 : NAN;
    DPS_EACH_BIT (metric, mask)
        sum += dps_metric_number(&table->metrics[metric], raw[metric]);
    return sum;
}

const char *dps_label_of(const struct dps_table *table, const struct dps_row *row, const char *name)
{
    for (size_t i = 0; i < table->n_labels; i++) {
        if (!strcmp(table->labels[i], name))
            return dps_row_label(row, i);
    }
    return "";
}

bool dps_note_index_follow(struct dps_note_index *notes, const struct dps_block *block)
{
    if (!block || (block->table == notes->table && block->generation == notes->generation))
        return true;
    dps_note_index_free(notes);
    if (!dps_array_reserve(&notes->rows, block->rows.n))
        return false;
    DPS_EACH (row, &block->rows)
        notes->rows.at[notes->rows.n++] = dps_row_ref(*row);
    dps_array_sort(&notes->rows, dps_row_pointers_compare);
    notes->table = block->table;
    notes->generation = block->generation;
    return true;
}

size_t dps_note_index_find(const struct dps_note_index *notes, const struct dps_row *row,
                           const struct dps_row *const **first)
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
    *first = high > low ? (const struct dps_row *const *)&notes->rows.at[low] : NULL;
    return high - low;
}

void dps_note_index_free(struct dps_note_index *notes)
{
    DPS_EACH (row, &notes->rows)
        dps_row_unref(*row);
    dps_array_free(&notes->rows);
    notes->table = NULL;
}
