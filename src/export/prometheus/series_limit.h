/* Chooses the rows of a table that a scrape gets, when there are more than --max-series.  The
 * busiest rows are exposed, and stay so until another is much busier, because each change is a new
 * series that Prometheus must store, and a gap in an old one. */
#pragma once

#include "base/rank.h"
#include "export/prometheus/snapshot.h"
#include "series/intervals.h"

struct dps_series_limit {
    struct dps_intervals intervals;
    size_t max_rows;
    uint64_t ranking; /* The metrics that say which rows are busy. */
    float fading;     /* What is left of a row's score after the latest interval. */

    uint64_t omitted_increase[DPS_MAX_METRICS];
    bool was_capped;
    DPS_ARRAY(struct dps_contender) contenders;
};

void dps_series_limit_init(struct dps_series_limit *limit, const struct dps_table *table,
                           size_t max_rows);

/* Takes the table's next block, and returns its snapshot, or NULL if memory ran out.  For a table
 * of notes, 'annotated' is the latest snapshot of the table that they are about, and otherwise
 * NULL. */
struct dps_snapshot *dps_series_limit_take(struct dps_series_limit *limit,
                                           const struct dps_frame *frame,
                                           const struct dps_block *block,
                                           const struct dps_snapshot *annotated);

void dps_series_limit_free(struct dps_series_limit *limit);
