/* Chooses the rows of a table that a scrape gets.  There are only so many seats.  The busiest rows
 * take them, and keep them until another is much busier, because each change is a new series that
 * Prometheus must store, and a gap in an old one. */
#pragma once

#include "base/rank.h"
#include "export/prometheus/snapshot.h"
#include "metric/frame.h"

/* All zeros, but for the first two, is a fresh one. */
struct dps_series_limit {
    const struct dps_table *table;
    size_t max_rows;

    /* A state for each row, back to back: a row map would allocate each of a million by itself. */
    DPS_ARRAY(uint64_t) words;
    size_t n_rows;
    uint64_t generation;
    int64_t time_ns;

    uint64_t omitted_increase[DPS_MAX_METRICS];
    bool was_capped;
    DPS_ARRAY(struct dps_contender) contenders;
};

/* Takes the table's next block, and returns its snapshot, or NULL if memory ran out.  Notes go with
 * the rows in 'subject', the latest snapshot of the table that they annotate, unless that is NULL.
 */
struct dps_snapshot *dps_series_limit_take(struct dps_series_limit *limit,
                                           const struct dps_frame *frame,
                                           const struct dps_block *block,
                                           const struct dps_snapshot *subject);

void dps_series_limit_free(struct dps_series_limit *limit);
