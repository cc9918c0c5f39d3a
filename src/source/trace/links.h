/* Attaches the handler to all sites of a plan.  Only descriptors hold the probes, so they vanish
 * with us, however we end.
 *
 * An inherited perf uprobe would follow children by itself, but the kernel looks for its path in
 * the memory of the task that forks, and fails the fork.  Probes defined in tracefs outlive us. */
#pragma once

#include "source/trace/feed.h"
#include "source/trace/plan.h"

/* Before Linux 6.6, each probe is a perf event, and takes tens of milliseconds to close. */
#define DPS_MAX_SINGLE_SITES 128

/* All zeros is a linker that is not open. */
struct dps_linker {
    struct handler_bpf *bpf;
    bool has_multi;
    char path[32];
    size_t n_sites;
    uint64_t *offsets, *cookies;
};

typedef DPS_ARRAY(int) dps_probe_link;

/* Hits go to the feed's stream of calls, which this adds. */
int dps_linker_open(struct dps_linker *linker, const struct dps_probe_plan *plan,
                    struct dps_perf_feed *feed, struct dps_error *err);
void dps_linker_close(struct dps_linker *linker);

/* For the threads of one process: 'pid' is not 0.  Both may take long. */
int dps_probe_link_open(dps_probe_link *link, const struct dps_linker *linker, pid_t pid,
                        struct dps_error *err);
void dps_probe_link_close(dps_probe_link *link);
