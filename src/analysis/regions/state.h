/* The marks and the regions that a program has put into its recording.  They give tables, which
 * tables.c makes, and no findings. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/regions/counts.h"
#include "base/intern.h"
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
    struct dps_analysis_context *context;
    struct dps_intern names;            /* Terminated. */
    DPS_ARRAY(struct dps_region) list;  /* By name id; empty for a name that only marks have. */
    DPS_ARRAY(struct dps_visit) visits; /* Sorted at the end: by name, then by start. */
    DPS_ARRAY(struct dps_visit) marks;  /* Sorted at the end, by time. */
    uint64_t n_marks;                   /* Also those that were not kept. */
    uint64_t n_left_out;                /* Regions beyond the limits of names and of open ones. */
    uint64_t n_lost;                    /* Those that the program has said it could not record. */
    struct dps_intern counters;         /* The program's own counters' names, terminated. */

    /* Ids count up, so those that are skipped are of regions that were lost.  Unless the program
     * has named all of them, the regions of any name may lack some. */
    uint64_t first_id, last_id, n_skipped_ids, n_named_lost;
    bool has_unnamed_lost;

    /* The samples of the program's own counters, by their ids in 'counters'. */
    struct dps_line *own_lines[DPS_REGION_COUNTERS];
    size_t n_own; /* Also the counters that regions do not read. */

    void *open; /* The regions that have not ended, as a tree of tsearch(). */
    size_t n_open;
};

static inline const char *dps_regions_name(const struct dps_regions *regions, size_t id)
{
    return regions->names.keys.at[id].at;
}
