/* Sums up each row of the follow source's tables over a stream, by its labels.  So a path is one,
 * however many runs of the recorder have seen it. */
#pragma once

#include "analysis/histograms.h"
#include "metric/follow.h"
#include "series/watch.h"

#define DPS_N_FOLLOW_TOTALS (DPS_FOLLOW_RATE_LIMIT + 1)

struct dps_follow_tally {
    struct dps_row *row; /* Has the labels of metric/follow.h, in that order. */
    uint64_t known;
    uint64_t sums[DPS_N_FOLLOW_TOTALS]; /* By metric.  Of a gauge, its highest level. */
};

/* All zeros is empty.  It must not move after its first frame. */
struct dps_follow_tallies {
    DPS_MAP(struct dps_follow_tally) tables[DPS_FOLLOW_PATH_LATENCY];
    dps_histogram_sets latencies;
    uint64_t n_unlisted_packets; /* Those of paths for which there was no room. */
    bool has_frames;

    struct dps_watcher watcher; /* Its 'failed' says that memory ran out. */
    struct dps_watch watches[DPS_FOLLOW_PATH_LATENCY + 1]; /* The totals take two. */
    struct dps_buf key;
};

/* 'start_ns' is the time of the stream's first frame. */
void dps_follow_tallies_add(struct dps_follow_tallies *tallies, const struct dps_frame *frame,
                            int64_t start_ns);

void dps_follow_tallies_free(struct dps_follow_tallies *tallies);
