/* Finds the processes that deserve a look, at a small fraction of the cost of looking at all.
 *
 * Pids are handed out in order, so the new processes are those between the last pid of one tick
 * and that of the next.  A listing of /proc once a second catches what that misses. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "source/procfs.h"

/* Returns whether the look cost anything.  It may be called for a process more than once. */
typedef bool dps_examine_fn(void *context, pid_t pid);

struct dps_known_pid {
    pid_t pid;
    int64_t cpu_ns; /* When it was last examined. */
};

struct dps_finder {
    dps_examine_fn *examine;
    void *context;
    bool watch_exec; /* Old processes may become interesting too. */

    DIR *proc;
    struct dps_proc_file loadavg;
    struct dps_buf text;
    pid_t last_pids[2]; /* At the previous tick and the one before. */
    int64_t next_listing_ns;
    pid_t next_recheck;
    DPS_ARRAY(struct dps_known_pid) known, listing; /* By pid; the second is scratch. */
};

/* The first three members must be set. */
int dps_finder_open(struct dps_finder *finder, struct dps_error *err);
void dps_finder_close(struct dps_finder *finder);

/* The first call examines every process. */
int dps_finder_poll(struct dps_finder *finder, struct dps_error *err);
