/* Keeps a table of notes equal to what a survey found, without disturbing the rows that stay. */
#pragma once

#include "base/buf.h"
#include "metric/block.h"

/* All zeros is an empty survey. */
struct dps_notes {
    DPS_ARRAY(struct dps_row *) found;
    bool failed;
};

/* Adds a note with 'n_labels' labels.  Finding the same one again does no harm. */
void dps_notes_add(struct dps_notes *notes, const char *const *labels, size_t n_labels);

/* Gives 'block' a row of value 1 for each note, retires its others, and empties 'notes'. */
int dps_notes_commit(struct dps_notes *notes, struct dps_block *block, struct dps_error *err);
