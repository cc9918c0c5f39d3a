/* Decides which processes get the probes: those of COMMAND that run its file, each with a link of
 * its own.  Probes on the whole file would be in a child from its start, but also in everybody
 * else's processes.
 *
 * A child runs without probes until we place them, so one thread does nothing but wait for forks,
 * on rings of its own. */
#pragma once

#include "source/trace/links.h"
#include "source/trace/tasks.h"

struct dps_probes {
    struct dps_attacher attacher;
    struct stat file;

    /* Only the feed's thread uses these while it runs.  Once the feed is stopped, no further
     * process gets probes and the warnings are complete. */
    struct dps_perf_feed feed;
    struct dps_tasks tasks;
    DPS_ARRAY(struct dps_probed *) probed;
    unsigned warned; /* A bit for each kind of warning. */

    pthread_mutex_t lock; /* Guards 'warnings'. */
    struct dps_buf warnings;
};

/* 'pid' is COMMAND's, before its exec.  Hits go to 'feed'. */
int dps_probes_open(struct dps_probes *probes, const struct dps_probe_plan *plan,
                    struct dps_perf_feed *feed, pid_t pid, struct dps_error *err);

void dps_probes_close(struct dps_probes *probes);

/* Moves the warnings so far to 'events'. */
void dps_probes_take_warnings(struct dps_probes *probes, struct dps_buf *events);
