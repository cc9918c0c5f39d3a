/* ABD's CPU files.  A record gathers the cpu, memory and process frames of one tick. */
#pragma once

#include "compat/abd/folder.h"
#include "compat/abd/processes.h"

/* The record that is being gathered.  Its buffers hold members of JSON objects. */
struct dps_abd_tick {
    unsigned has; /* A bit for each source that it has had a frame of. */
    int64_t time_ns, unix_ns;
    double cpu_percent;
    uint64_t n_cores;
    struct dps_buf memory, scheduler, cores, processes;
};

/* Start from zeros, with the folder, and NaN for the two figures that may be unknown. */
struct dps_abd_cpu {
    struct dps_intervals cores;
    uint64_t busy, idle; /* Masks of the cores' metrics. */
    struct dps_abd_folder *folder;
    struct dps_abd_tick tick;
    struct dps_abd_processes processes;

    int64_t interval_ns;
    uint64_t n_ticks, n_process_records, n_cores;
    struct dps_abd_spread cpu_spread, memory_spread;
};

void dps_abd_cpu_free(struct dps_abd_cpu *cpu);

int dps_abd_cpu_add(struct dps_abd_cpu *cpu, const struct dps_frame *frame, struct dps_error *err);

/* Completes the files, if there was a sample for them. */
int dps_abd_cpu_finish(struct dps_abd_cpu *cpu, struct dps_error *err);
