/* The sampling mode.  A timer on one CPU leads a perf group of counters.  Each time it fires, the
 * kernel writes their counts, and the task that it interrupted, into a ring. */
#pragma once

#include "source/common/perf_event.h"
#include "source/source.h"

struct dps_sample_timer {
    int cpu, fd;
    bool is_shared;    /* By software events only, since a group runs whole or not at all. */
    bool reads_losses; /* Since Linux 6.0. */
    DPS_ARRAY(const char *) members; /* Their labels, in the order in which they joined. */
    struct dps_perf_ring ring;
    uint64_t n_announced, n_told; /* Lost records that the ring, and that we, have reported. */
};

/* All zeros, but for the first two members, is an empty set. */
struct dps_sampling {
    uint64_t hz;
    int64_t interval_ns;
    DPS_ARRAY(struct dps_sample_timer) all;
    bool told_of_loss, told_of_throttling;
};

/* Finds or makes the timer for a counter that is about to be opened, which the caller then adds to
 * its members.  The pointer lasts until the next call. */
int dps_sampling_get(struct dps_sampling *sampling, int cpu, bool is_software,
                     struct dps_sample_timer **timerp, struct dps_error *err);

/* For a counter that was closed again before the start. */
void dps_sampling_forget(struct dps_sampling *sampling, const char *label);

/* Starts the timers that are new.  Their members count from now on. */
int dps_sampling_start(struct dps_sampling *sampling, struct dps_error *err);

/* Turns what the rings hold into the events of metric/trace.h. */
void dps_sampling_drain(struct dps_sampling *sampling, struct dps_buf *events);

/* Close the members first.  When a CPU goes offline, kernels before August 2026 leave each member
 * with a pointer to its timer, which must not be left to dangle. */
void dps_sampling_drop_cpu(struct dps_sampling *sampling, int cpu);
void dps_sampling_free(struct dps_sampling *sampling);
