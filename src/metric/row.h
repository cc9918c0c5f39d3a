/* A row: the identity of one watched object.  Whoever outlasts a frame keeps a reference. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DPS_ROW_TOTAL = 1, /* Its values are the sum of the table's other rows. */
    DPS_ROW_ALERT = 2, /* Anything but zero in it is bad news. */
};

struct dps_row {
    uint64_t id; /* Rises with each new row of a table and is never used again. */

    /* If not 0, the object is known to have had all its counters at zero at this time, so that
     * what they show at first sight has happened since. */
    int64_t born_ns;

    atomic_uint refs;
    uint32_t slot; /* Private to the block that made the row, like 'retired'. */
    uint32_t labels_len;
    uint8_t flags;
    bool retired;

    /* The value of each of the table's labels, terminated.  An empty one does not apply. */
    char labels[];
};

/* These return a row with one reference, or NULL.  The first takes labels packed as in the row. */
struct dps_row *dps_row_new(uint64_t id, const char *labels, size_t labels_len);
struct dps_row *dps_row_from_labels(uint64_t id, const char *const *labels, size_t n_labels);

struct dps_row *dps_row_ref(struct dps_row *row);
void dps_row_unref(struct dps_row *row);

const char *dps_row_label(const struct dps_row *row, size_t index);

/* Orders rows by their labels, with digits read as numbers: eth2 before eth10. */
int dps_row_compare(const struct dps_row *a, const struct dps_row *b);

/* A quicker order, for searching.  A note equals the row that it annotates. */
int dps_row_compare_bytes(const struct dps_row *a, const struct dps_row *b);

/* dps_row_compare_bytes() for qsort() and bsearch() on an array of pointers to rows. */
int dps_row_pointers_compare(const void *a, const void *b);

/* Puts a total before the rows that it adds up, and otherwise returns 0. */
static inline int dps_row_compare_totals(const struct dps_row *a, const struct dps_row *b)
{
    return (b->flags & DPS_ROW_TOTAL) - (a->flags & DPS_ROW_TOTAL);
}

/* The row's birth on a clock that is 'shift_ns' ahead; or 0 if what the row had counted by
 * 'past_ns' may be in a total already. */
static inline int64_t dps_row_moved_birth(const struct dps_row *row, int64_t shift_ns,
                                          int64_t past_ns)
{
    return row->born_ns && row->born_ns + shift_ns > past_ns ? row->born_ns + shift_ns : 0;
}
