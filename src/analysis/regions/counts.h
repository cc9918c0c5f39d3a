/* What a program's own counters have risen by in the regions of one name, from the readings at
 * their ends.  Regions that overlap make one stretch, in which each addition counts once. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct dps_region_rise {
    uint64_t earlier; /* In the stretches before 'stretch'. */
    uint64_t stretch; /* The number of the last stretch in which the counter rose, or 0. */
    uint64_t amount;  /* The rise in that stretch. */
    uint64_t total;   /* The counter's highest reading in that stretch. */
    uint64_t floor;   /* Its highest in the stretch before, if 'earlier' is not 0. */
};

/* All zeros is empty. */
struct dps_region_counts {
    DPS_ARRAY(struct dps_region_rise) rises; /* By the counter's number. */
    uint64_t stretch;                        /* The number of the latest stretch. */

    /* A stretch that the recording's edge cuts has no reading there, and is not among the rises.
     * The one at the start lasts until 'cut_until_ns', if that is not 0.  The one at the end begins
     * at 'open_since_ns', if 'n_open' is not 0. */
    int64_t cut_until_ns, open_since_ns;
    size_t n_open;

    bool lacks_readings; /* An end has none, as in a flood or an older recording. */
    bool lacks_regions;  /* Some were lost, and the rises are only of the others. */
};

void dps_region_counts_begin(struct dps_region_counts *counts, int64_t time_ns);

/* Notes a counter's rise in a region, before that ends.  False if memory ran out. */
bool dps_region_counts_add(struct dps_region_counts *counts, uint32_t counter, uint64_t amount,
                           uint64_t total);
void dps_region_counts_end(struct dps_region_counts *counts, int64_t time_ns);

/* A region ends that began before the recording, or before the part of it that is read. */
void dps_region_counts_end_cut(struct dps_region_counts *counts, int64_t time_ns);

/* A counter's rise in the stretches that have both their ends. */
uint64_t dps_region_counts_sum(const struct dps_region_counts *counts, uint32_t counter);
