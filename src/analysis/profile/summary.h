/* The summary of a profile: what each function took, and what was counted meanwhile. */
#pragma once

#include "analysis/profile/counted_objects.h"
#include "analysis/profile/functions.h"
#include "base/names.h"

/* Functions get the figures of so many interfaces, the busiest. */
#define DPS_PROFILE_INTERFACES 8

enum {
    DPS_LOST_CALLS,
    DPS_LOST_STACKS,
    DPS_LOST_SAMPLES,
    DPS_N_LOSSES
};
extern const char *const dps_loss_names[DPS_N_LOSSES];

typedef DPS_ARRAY(const struct dps_function *) dps_ranking;

struct dps_profile {
    dps_names command;
    int64_t start_ns, end_ns, start_unix_ns, interval_ns;
    bool ended; /* COMMAND did, within the recording. */
    int64_t status, signal, cpu_ns, max_rss_bytes;

    struct dps_functions functions;
    struct dps_counted_objects interfaces, events;
    uint64_t n_lost[DPS_N_LOSSES];
    uint64_t n_missed_ticks;
    dps_names warnings;

    /* Once it is finished. */
    dps_ranking called, sampled; /* By total time, and by own stacks. */
    size_t n_busy_interfaces;    /* Up to the limit. */
};

#define DPS_PROFILE_EMPTY ((struct dps_profile){ .events.are_events = true })

int dps_profile_add(struct dps_profile *profile, const struct dps_frame *frame,
                    struct dps_error *err);
int dps_profile_finish(struct dps_profile *profile, struct dps_error *err);
void dps_profile_free(struct dps_profile *profile);
