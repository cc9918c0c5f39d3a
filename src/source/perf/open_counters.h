/* From the source options to open counters. */
#pragma once

#include "source/perf/counter.h"
#include "source/perf/resolver.h"

struct dps_perf_opts {
    dps_names events; /* Each a name, or a list of them. */
    dps_names counter_files;
    uint64_t sample_hz; /* If not 0, each CPU's counts also come as events, this often. */
    bool all_cpus;      /* Count on every CPU, rather than in COMMAND and the processes of -p. */
    bool events_are_optional; /* One that cannot be counted is left out with a warning. */
};

/* Set the first three members, and the scope's 'cpus' and 'sampling'. */
struct dps_open_counters {
    const struct dps_source_opts *opts;
    const struct dps_perf_opts *own;
    struct dps_buf *warnings; /* Events that tell what is left out, or counted only in part. */
    bool is_lenient;          /* An event that cannot be counted is left out. */
    struct dps_resolver resolver;
    struct dps_scope scope;
    DPS_ARRAY(struct dps_perf_counter) counters;
};

int dps_open_counters_start(struct dps_open_counters *opened, struct dps_error *err);

void dps_open_counters_free(struct dps_open_counters *opened);
