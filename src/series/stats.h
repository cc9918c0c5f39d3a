/* Statistics for every series of a stream.  Memory goes with the number of series, not
 * of frames. */
#pragma once

#include "base/names.h"
#include "metric/frame.h"
#include "series/row_map.h"
#include "series/series_stats.h"

/* A row that has ended. */
struct dps_stats_row {
    struct dps_row_state member;
    struct dps_summary summaries[]; /* For each chosen metric of its table, in order. */
};

struct dps_stats_table {
    struct dps_row_map row_map;
    uint64_t chosen;                        /* The metrics that we gather. */
    DPS_ARRAY(struct dps_stats_row *) rows; /* After dps_stats_finish(): all, by label. */

    /* Its readings so far, in this run of the recorder. */
    uint64_t n_readings;
    int64_t first_ns, last_ns;
};

/* All zeros, but for 'metrics', is a fresh model. */
struct dps_stats {
    const dps_names *metrics; /* Shell patterns. */
    DPS_ARRAY(struct dps_stats_table) tables;
    int64_t start_ns;
    bool out_of_memory;
};

void dps_stats_add(struct dps_stats *stats, const struct dps_frame *frame);
int dps_stats_finish(struct dps_stats *stats, struct dps_error *err);
void dps_stats_free(struct dps_stats *stats);
