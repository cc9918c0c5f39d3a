#include "source/common/notes.h"

void dps_notes_add(struct dps_notes *notes, const char *const *labels, size_t n_labels)
{
    struct dps_row *row = dps_row_from_labels(0, labels, n_labels);
    if (!row || !dps_array_push(&notes->found, row)) {
        dps_row_unref(row);
        notes->failed = true;
    }
}

static void sort_unique(struct dps_notes *notes)
{
    dps_array_sort(&notes->found, dps_row_pointers_compare);
    size_t kept = 0;
    for (size_t i = 0; i < notes->found.n; i++) {
        if (kept && !dps_row_pointers_compare(&notes->found.at[kept - 1], &notes->found.at[i]))
            dps_row_unref(notes->found.at[i]);
        else
            notes->found.at[kept++] = notes->found.at[i];
    }
    notes->found.n = kept;
}

/* A note that the block already has gets that row's id, and so is not added again. */
static void keep_or_retire(struct dps_notes *notes, struct dps_block *block, struct dps_row *row)
{
    struct dps_row **note = notes->found.n
                                ? bsearch(&row, notes->found.at, notes->found.n,
                                          sizeof(struct dps_row *), dps_row_pointers_compare)
                                : NULL;
    if (note) {
        (*note)->id = row->id;
        dps_values_set(dps_block_values(block, row), 0, 1);
    } else {
        dps_block_retire(block, row);
    }
}

int dps_notes_commit(struct dps_notes *notes, struct dps_block *block, struct dps_error *err)
{
    sort_unique(notes);
    for (size_t i = 0; i < block->rows.n; i++)
        keep_or_retire(notes, block, block->rows.at[i]);

    bool failed = notes->failed;
    for (size_t i = 0; i < notes->found.n; i++) {
        struct dps_row *note = notes->found.at[i];
        if (note->id) {
            dps_row_unref(note);
            continue;
        }
        note->id = ++block->last_id;
        if (dps_block_append(block, note))
            dps_values_set(dps_block_values(block, note), 0, 1);
        else
            failed = true;
    }
    dps_array_free(&notes->found);
    notes->failed = false;
    return failed ? dps_no_memory(err) : 0;
}
