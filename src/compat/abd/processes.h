/* The process records of ABD's CPU files, and what their summary and metadata say of processes. */
#pragma once

#include "compat/abd/pick.h"

/* All zeros, but for 'memory_bytes', is a fresh one. */
struct dps_abd_processes {
    struct dps_intervals intervals;
    struct dps_note_index notes;
    double memory_bytes; /* The host's, or NaN. */

    /* For the block that is being added: where its records go, and the masks of its metrics. */
    struct dps_buf *records;
    uint64_t cpu, rss, vms, read, written, fds, threads;

    DPS_MAP(struct dps_abd_spread) by_name;
    DPS_MAP(struct dps_abd_tracked) by_pid;
};

/* Appends a line to 'records' for each process in 'block': the members of its JSON object, but for
 * the times.  'start_ns' is the recording's.  Returns false if memory ran out. */
bool dps_abd_processes_add(struct dps_abd_processes *processes, const struct dps_frame *frame,
                           const struct dps_block *block, int64_t start_ns,
                           struct dps_buf *records);

void dps_abd_processes_put_tracked(const struct dps_abd_processes *processes, struct dps_buf *buf);
void dps_abd_processes_put_summary(const struct dps_abd_processes *processes, struct dps_buf *buf);
void dps_abd_processes_free(struct dps_abd_processes *processes);
