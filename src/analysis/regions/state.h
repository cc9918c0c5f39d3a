/* The marks and the regions that a program has put into its recording.  They give tables, which
 * tables.c makes, and no findings. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/regions/counts.h"
#include "metric/marks.h"

/* One occurrence of a region, or a mark. */
struct dps_visit {
    uint32_t name;
    int64_t start_ns, end_ns;
};

/* All regions of one name. */
struct dps_region {
    struct dps_moments durations; /* Of those that have both ends. */
    uint64_t n_cut;               /* The others, which count from or to the recording's edge. */
    bool is_partial;              /* Not all are in 'visits'. */
    size_t first, n_visits;       /* Where its visits are, once those are sorted. */
    struct dps_region_counts counts;
};

struct dps_regions {
    struct dps_analyzer *analyzer;
    DPS_MAP(struct dps_region) list;    /* By name; empty for a name that only marks have. */
    DPS_ARRAY(struct dps_visit) visits; /* Sorted at the end: by name, then by start. */
    DPS_ARRAY(struct dps_visit) marks;  /* Sorted at the end, by time. */
    uint64_t n_marks;                   /* Also those that were not kept. */
    uint64_t n_left_out;                /* Regions beyond the limits of names and of open ones. */
    uint64_t n_lost;                    /* Those that the program has said it could not record. */

    /* Ids count up, so those that are skipped are of regions that were lost.  Unless the program
     * has named all of them, the regions of any name may lack some. */
    uint64_t first_id, last_id, n_skipped_ids, n_named_lost;
    bool has_unnamed_lost;

    DPS_MAP(struct dps_line *) counters; /* The samples of the program's own counters, by name. */
    size_t n_own;                        /* Also the counters that regions do not read. */

    void *open; /* The regions that have not ended, as a tree of tsearch(). */
    size_t n_open;
};

static inline const char *dps_regions_name(const struct dps_regions *regions, size_t id)
{
    return dps_name_of(&regions->list, &regions->list.at[id]);
}

/* Adds the tables.  The visits and the marks must have been sorted. */
void dps_regions_describe(struct dps_result_tables *results, const struct dps_regions *regions);
