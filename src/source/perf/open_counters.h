/* From the source options to open counters. */
#pragma once

#include "source/perf/counter.h"
#include "source/perf/resolver.h"

/* All zeros, but for the scope's CPUs and pulses, before it is opened. */
struct dps_open_counters {
    struct dps_resolver resolver;
    struct dps_scope scope;
    DPS_ARRAY(struct dps_perf_counter) counters;
};

/* Tells in 'warnings' of what is left out, or counted only in part. */
int dps_open_counters_start(struct dps_open_counters *opened, const struct dps_source_opts *opts,
                            struct dps_buf *warnings, struct dps_error *err);

void dps_open_counters_free(struct dps_open_counters *opened);
