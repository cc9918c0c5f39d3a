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

/* All zeros is an attacher that is not open. */
struct dps_attacher {
    struct handler_bpf *bpf;
    bool has_multi;
    char path[32];
    size_t n_sites;
    uint64_t *offsets, *cookies;
};

typedef DPS_ARRAY(int) dps_probe_link;

/* Loads the BPF program, and adds the stream DPS_STREAM_CALLS to 'feed' for its hits. */
int dps_attacher_open(struct dps_attacher *attacher, const struct dps_probe_plan *plan,
                      struct dps_perf_feed *feed, struct dps_error *err);
void dps_attacher_close(struct dps_attacher *attacher);

/* Place and remove the probes for all threads of one process; 'pid' is not 0.  Both may block for
 * long. */
int dps_probe_link_open(dps_probe_link *link, const struct dps_attacher *attacher, pid_t pid,
                        struct dps_error *err);
void dps_probe_link_close(dps_probe_link *link);
