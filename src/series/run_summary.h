/* What a stream amounts to: its extent, and the few rows of each source that stand out.  It is
 * cheap enough to run beside the recorder, and its memory stays flat however many rows pass. */
#pragma once

#include "series/intervals.h"

#define DPS_RUN_SUMMARY_ROWS 4

struct dps_run_summary_row {
    struct dps_row_state state;
    uint64_t known;     /* The metrics that have a figure. */
    uint64_t figures[]; /* For each metric: a counter's total, or a gauge's peak as a raw value. */
};

/* The total of those rows of a scaled table that share their first label: an event's, on all CPUs.
 */
struct dps_sum {
    struct dps_row *row;  /* One of the rows, for its name. */
    struct dps_row *note; /* The first note about any of them, or NULL. */
    uint64_t total;
    double enabled_ns, running_ns;
    size_t n_known, n_starved; /* Rows that have a total, and rows that never ran. */
};

struct dps_run_summary_table {
    struct dps_intervals intervals;
    struct dps_run_summary *summary;
    uint64_t missed_ticks, own_cpu; /* Masks of metrics. */

    uint64_t n_rows;   /* All that the table ever had. */
    uint64_t n_active; /* Of those, how many had an alert or, in a main table, anything. */

    /* Of the others, in a main table: how many have no figure, as a counter that was read once. */
    uint64_t n_unmeasured;
    uint64_t n_readings; /* Of the table, with rows or without. */
    bool has_warned;     /* It is sparse and its source has warned, so rows may be missing. */

    /* After dps_run_summary_finish(): a total first, then rows with an alert, then by the
     * first column. */
    struct dps_run_summary_row *best[DPS_RUN_SUMMARY_ROWS];
    size_t n_best;

    /* A scaled table has these instead: its rows were each asked for, and do not compare. */
    DPS_MAP(struct dps_sum) sums;
    const struct dps_table *notes; /* The table of the sums' notes. */
    uint64_t notes_generation;
};

struct dps_command_end {
    bool seen;
    int64_t status, signal;
    int64_t user_ns, system_ns, max_rss_bytes;
};

/* All zeros is a fresh one.  It must not move after its first frame. */
struct dps_run_summary {
    DPS_MAP(struct dps_run_summary_table) tables; /* Those that have columns or no labels. */
    struct dps_span span;
    int64_t paused_ns; /* The part of the span between runs of the recorder. */
    uint64_t run;
    uint64_t n_ticks;
    uint64_t n_missed_ticks;
    uint64_t own_cpu_ns; /* Between the first tick and the last. */
    struct dps_command_end command;
    bool out_of_memory;
    bool has_own_figures; /* The stream has our own CPU time and missed ticks. */
};

void dps_run_summary_add(struct dps_run_summary *summary, const struct dps_frame *frame);
int dps_run_summary_finish(struct dps_run_summary *summary, struct dps_error *err);
void dps_run_summary_free(struct dps_run_summary *summary);

/* A column's total, its peak, or the ratio of two totals; NaN if unknown. */
double dps_run_summary_value(const struct dps_table *table, const struct dps_run_summary_row *row,
                             const struct dps_column *column);

/* The exact total of a column that counts. */
uint64_t dps_run_summary_total(const struct dps_table *table, const struct dps_run_summary_row *row,
                               const struct dps_column *column);
