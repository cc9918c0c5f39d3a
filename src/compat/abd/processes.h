/* The process records of ABD's CPU files, and what their summary and metadata say of processes. */
#pragma once

#include "base/intern.h"
#include "compat/abd/pick.h"
#include "compat/abd/usage.h"
#include "series/row_map.h"

/* All zeros is a fresh one. */
struct dps_abd_processes {
    struct dps_row_map row_map;
    struct dps_abd_notes notes;
    int64_t start_ns;

    struct dps_intern names, pids;
    DPS_ARRAY(struct dps_abd_spread) by_name;
    DPS_ARRAY(struct dps_abd_tracked) by_pid;
};

/* Appends a line to 'records' for each process in 'block': the members of its JSON object, but for
 * the times.  Returns false if memory ran out. */
bool dps_abd_processes_add(struct dps_abd_processes *processes, const struct dps_frame *frame,
                           const struct dps_block *block, double memory_bytes,
                           struct dps_buf *records);

void dps_abd_processes_put_tracked(const struct dps_abd_processes *processes, struct dps_buf *buf);
void dps_abd_processes_put_summary(const struct dps_abd_processes *processes, struct dps_buf *buf);
void dps_abd_processes_free(struct dps_abd_processes *processes);
