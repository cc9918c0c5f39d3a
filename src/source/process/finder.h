/* Finds the processes that deserve a look, at a small fraction of the cost of looking at all.
 *
 * Pids are handed out in order, so the new processes are those between the last pid of one tick
 * and that of the next.  Once a second, if there were any, a listing of /proc catches what that
 * missed. */
#pragma once

#include "source/common/procfs.h"

enum dps_follow_verdict {
    DPS_FOLLOWED,
    DPS_NOT_NOW,
    DPS_NEVER, /* A kernel thread, which cannot become anything else. */
};

/* May be called for a process more than once. */
typedef enum dps_follow_verdict dps_examine_fn(void *context, pid_t pid);

struct dps_known_pid {
    pid_t pid;
    bool settled;   /* It needs no further look. */
    int64_t cpu_ns; /* When it was last examined. */
};

/* Set the first three members. */
struct dps_finder {
    dps_examine_fn *examine;
    void *context;
    bool watch_exec; /* Old processes may become interesting too. */

    DIR *proc;
    struct dps_proc_file loadavg;
    struct dps_buf text;
    pid_t last_pids[2];    /* At the previous tick and the one before. */
    pid_t listed_last_pid; /* At the latest listing. */
    int64_t next_listing_ns, next_round_ns;
    pid_t next_recheck;
    DPS_ARRAY(struct dps_known_pid) known, listing; /* By pid; the second is scratch. */
};

void dps_finder_close(struct dps_finder *finder);

/* The first call examines every process. */
int dps_finder_poll(struct dps_finder *finder, struct dps_error *err);
