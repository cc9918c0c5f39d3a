/* Turns the blocks of one table into intervals: what each row did between two readings.
 *
 * This is the only code that interprets raw counters.  It knows of resets and wraps, absent values,
 * late and lost blocks, new runs of the recorder, births, sparse tables, returns from zero and the
 * scaling of multiplexed counts.  Its consumers see increases, and masks that qualify them. */
#pragma once

#include "metric/frame.h"
#include "series/lookup.h"
#include "series/scaler.h"

/* One row between two readings.  The masks are sets of the table's metrics, and have only those
 * that the consumer follows.  All of it is borrowed for one call. */
struct dps_interval {
    /* 'from_ns' is the time of the block before, or the row's birth.  It equals 'to_ns' for the
     * first reading of any other row, and is never later. */
    int64_t from_ns, to_ns;
    int64_t period_ns;

    uint64_t counters; /* The others are gauges. */
    uint64_t present;  /* The metrics that have a reading in 'raw'. */
    uint64_t known;    /* The counters that have an increase, and the gauges that are finite. */
    uint64_t changed;  /* The known counters whose increase is not 0. */

    /* The counters that went down, by a reset or a wrap.  Their increase is unknown. */
    uint64_t reset;

    /* The counters that were reset to zero and still read zero, and those that have now returned to
     * their old value or beyond, as with a driver that reads zeros while its link is down.  The
     * increase of a return counts from the old value. */
    uint64_t fallen, returned;

    /* The known counters whose increase belongs in totals but in no rate: a return, a count over no
     * time, or the estimate for a scaled count that was still waiting when its row ended. */
    uint64_t unplaced;

    /* The metrics that were absent from the block before.  A counter's increase covers the absence:
     * see dps_interval_start(). */
    uint64_t after_absence;

    /* A scaled count that has had no turn on the hardware.  It is not present, but that is no gap,
     * because its next increase covers the wait. */
    uint64_t waiting;

    bool is_estimate; /* A scaled count had the hardware for only a part of the interval. */
    bool is_first;    /* This is the row's first reading in this run of the recorder. */
    bool is_late;     /* It lasted over three periods, or a block was lost in it. */

    /* The earliest time from which any known value may date.  For a return, that is the last
     * reading before the fall. */
    int64_t earliest_ns;

    /* With the first reading of a new row in a sparse table: the row stood at zero in this many
     * blocks before, which were read between these two times. */
    uint64_t n_zero_readings;
    int64_t zero_from_ns, zero_to_ns;

    /* These are indexed by metric.  A scaled count is its estimate, in 'raw' too. */
    const struct dps_metric *metrics;
    const uint64_t *raw;
    uint64_t *increase;

    uint64_t stretched; /* The metrics that start at 'start_ns', and not at 'from_ns'. */
    int64_t *start_ns;
};

/* The time of the reading from which a known metric's increase counts. */
static inline int64_t dps_interval_start(const struct dps_interval *interval, size_t metric)
{
    return interval->stretched & DPS_BIT(metric) ? interval->start_ns[metric] : interval->from_ns;
}

/* A known counter's increase, or a known gauge's level. */
static inline double dps_interval_value(const struct dps_interval *interval, size_t metric)
{
    return interval->counters & DPS_BIT(metric)
               ? (double)interval->increase[metric]
               : dps_metric_number(&interval->metrics[metric], interval->raw[metric]);
}

/* The sum of the values of the known metrics in 'mask'. */
static inline double dps_interval_sum(const struct dps_interval *interval, uint64_t mask)
{
    double sum = 0;
    DPS_EACH_BIT (metric, mask & interval->known & interval->counters)
        sum += (double)interval->increase[metric];
    DPS_EACH_BIT (metric, mask & interval->known & ~interval->counters)
        sum += dps_metric_number(&interval->metrics[metric], interval->raw[metric]);
    return sum;
}

/* The metrics that a curve must not join to their reading before.  A late interval is such a gap
 * only if it is longer than 'tolerance_ns'. */
static inline uint64_t dps_interval_gaps(const struct dps_interval *interval, int64_t tolerance_ns)
{
    bool is_gap = interval->is_late && interval->to_ns - interval->from_ns > tolerance_ns;
    return is_gap ? UINT64_MAX : interval->after_absence | interval->unplaced;
}

/* The first member of a consumer's state for a row. */
struct dps_row_state {
    struct dps_row *row;
    bool is_ignored; /* The consumer wants to hear no more of it. */

    /* The rest is private to intervals.c. */
    bool is_new, is_born;
    bool is_steady;   /* It is not new, and has no lapses. */
    bool is_settled;  /* It is passed over for as long as its readings repeat. */
    uint64_t present; /* In its latest reading. */
    struct dps_lapses *lapses;
};

/* Each function may be NULL.  'owner' is the struct dps_intervals, which a consumer makes the first
 * member of its own state for the table.  'state' is the row's, which starts as zeros. */
struct dps_interval_consumer {
    /* Returns false if the consumer wants to hear no more of this row. */
    bool (*joined)(void *owner, void *state);
    void (*take)(void *owner, void *state, const struct dps_interval *interval);

    /* The state is freed when this returns. */
    void (*left)(void *owner, void *state);
};

/* Start from zeros, and set the first group.  It may move between calls, and belongs to one thread
 * at a time. */
struct dps_intervals {
    const struct dps_table *table;
    const struct dps_interval_consumer *consumer;
    uint64_t metrics;  /* Those to follow.  This must not change after the first block. */
    size_t state_size; /* Of the state of each row that joins from now on. */
    int64_t start_ns;  /* A row that was born since then counts from zero. */

    /* Passes over a row whose readings repeat, once it has had an interval in which all were known
     * and no counter rose.  Most rows of a large table are idle. */
    bool skips_idle;
    bool
        skips_absent; /* A row is passed over while it has no values, after the first such block. */

    /* In a new run of the recorder, a row takes over the state of the one that had its labels.
     * Otherwise all rows leave.  What happened between the runs is unknown in either case. */
    bool spans_runs;

    bool is_raw; /* Leaves the count of a scaled table as it was read. */
    bool failed; /* Memory ran out.  The consumer's functions may set this too. */

    DPS_ARRAY(struct dps_row_state *) states; /* As the rows of the latest block. */
    uint64_t generation, run;                 /* Of the latest block. */

    /* The blocks of the present run: their number, the time of the first, and the latest's. */
    uint64_t n_blocks;
    int64_t first_ns, time_ns, period_ns;

    /* The followed metrics: masks by kind, and the index after the last one's. */
    uint64_t counters, floats;
    size_t metrics_end;
    bool scales; /* Each row has a scaler. */
};

/* Lets rows leave and join, then gives the consumer an interval for each row of 'block', in order.
 * Returns false if memory has ever run out. */
bool dps_intervals_add(struct dps_intervals *intervals, const struct dps_frame *frame,
                       const struct dps_block *block);

/* Lets all rows leave, which frees all memory.  The table must still be there, and more blocks may
 * follow.  Returns false if memory has ever run out. */
bool dps_intervals_finish(struct dps_intervals *intervals);

/* Frees all memory without calling the consumer.  The table may be gone. */
void dps_intervals_free(struct dps_intervals *intervals);

/* How a row's count has been scaled, or NULL if no scaled count is followed. */
const struct dps_scaler *dps_intervals_scaler(const struct dps_intervals *intervals,
                                              const struct dps_row_state *state);

/* Whether all that a row's counters show has happened since 'start_ns'. */
static inline bool dps_row_born_since(const struct dps_row *row, int64_t start_ns)
{
    return row->born_ns && row->born_ns >= start_ns;
}

/* Adds to a total, which stops at the largest number that it can hold. */
static inline void dps_total_add(uint64_t *total, uint64_t increase)
{
    if (__builtin_add_overflow(*total, increase, total))
        *total = UINT64_MAX;
}
