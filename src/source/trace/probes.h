/* Which processes have the probes: those of COMMAND that run its file, each by itself.  Probes for
 * the whole file would be in a child from its start, but also in everybody else's processes.
 *
 * A child runs without probes until we have given it its own, so a thread does nothing but wait for
 * children, on rings of its own. */
#pragma once

#include <pthread.h>

#include "source/trace/links.h"
#include "source/trace/tasks.h"

struct dps_probes {
    struct dps_linker linker;
    struct stat file;
    pthread_t thread;
    bool is_running;
    int stop_fd;

    /* The thread's, while it runs. */
    struct dps_perf_feed feed;
    struct dps_tasks tasks;
    DPS_ARRAY(struct dps_probed *) probed;
    unsigned told; /* A bit for each kind of warning. */

    pthread_mutex_t lock; /* For the rest. */
    struct dps_buf warnings;
};

#define DPS_PROBES ((struct dps_probes){ .stop_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER })

/* 'pid' is COMMAND's, before its exec.  Hits go to 'feed'. */
int dps_probes_open(struct dps_probes *probes, const struct dps_probe_plan *plan,
                    struct dps_perf_feed *feed, pid_t pid, struct dps_error *err);

/* No further process gets probes, and the warnings are complete. */
void dps_probes_stop(struct dps_probes *probes);
void dps_probes_close(struct dps_probes *probes);

/* Moves them to 'events'. */
void dps_probes_take_warnings(struct dps_probes *probes, struct dps_buf *events);
