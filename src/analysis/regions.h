/* The marks and the regions that a program has put into its recording. */
#pragma once

#include "analysis/accumulators.h"
#include "analysis/region_counts.h"
#include "base/intern.h"
#include "metric/marks.h"

struct dps_visit {
    uint32_t name;
    int64_t start_ns, end_ns;
};

/* All regions of one name. */
struct dps_region {
    struct dps_moments durations; /* Of those that have both ends. */
    uint64_t n_cut;               /* The others, which count from or to the recording's edge. */
    bool is_partial;              /* Not all are in 'visits'. */
    size_t first, n_visits;       /* In the end. */
    struct dps_region_counts counts;
};

/* All zeros is empty. */
struct dps_regions {
    struct dps_intern names;            /* Terminated. */
    DPS_ARRAY(struct dps_region) list;  /* By those; empty for a name that only marks have. */
    DPS_ARRAY(struct dps_visit) visits; /* In the end by name, and then by start. */
    DPS_ARRAY(struct dps_visit) marks;  /* In the end by time. */
    uint64_t n_marks;                   /* Also those that were not kept. */
    uint64_t n_left_out;                /* Regions beyond the limits of names and of open ones. */
    uint64_t n_lost;                    /* Those that the program has said it could not record. */
    struct dps_intern counters;         /* The names of the program's own; terminated. */
    bool failed;

    /* Ids count up, so those that are skipped are of regions that were lost.  Unless the program
     * has named all of them, the regions of any name may lack some. */
    uint64_t first_id, last_id, n_skipped_ids, n_named_lost;
    bool has_unnamed_lost;

    void *open; /* A tree of tsearch(). */
    size_t n_open;
};

void dps_regions_add(struct dps_regions *regions, struct dps_cursor events);

/* The number of one of the program's counters, which is below DPS_REGION_COUNTERS, or DPS_NO_ID. */
uint32_t dps_regions_counter(struct dps_regions *regions, const char *name);

void dps_regions_finish(struct dps_regions *regions, const struct dps_span *span);
void dps_regions_free(struct dps_regions *regions);

static inline const char *dps_regions_name(const struct dps_regions *regions, size_t id)
{
    return regions->names.keys.at[id].at;
}
