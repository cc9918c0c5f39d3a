/* The totals of a scaled table by its first label: each event's, over all CPUs. */
#pragma once

#include "base/intern.h"
#include "series/intervals.h"

struct dps_sum {
    struct dps_row *row;  /* One of the rows that it adds up, for its name. */
    struct dps_row *note; /* The first note about any of them, or NULL. */
    uint64_t total;
    double enabled_ns, running_ns;
    size_t n_known, n_starved; /* Rows that have a total, and rows that never ran. */
};

/* All zeros is empty. */
struct dps_sums {
    DPS_ARRAY(struct dps_sum) all; /* In order of appearance. */
    struct dps_intern names;
};

/* Finds or starts the sum that 'row', or the row that it annotates, belongs to.  NULL if memory ran
 * out. */
struct dps_sum *dps_sums_find(struct dps_sums *sums, struct dps_row *row);

/* Adds a row that has ended.  'total' is NULL if it had no two readings. */
void dps_sum_add(struct dps_sum *sum, const struct dps_scaler *scaler, const uint64_t *total);

void dps_sums_free(struct dps_sums *sums);
