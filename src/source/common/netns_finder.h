/* Keeps the directory of network namespaces up to date, on a thread of its own.  A sampler has at
 * most one, which all of its sources share.  Any thread may call these functions. */
#pragma once

#include "source/common/netns.h"

struct dps_netns_finder;
struct dps_netns_directory;

struct dps_netns_finder_opts {
    const dps_names *chosen; /* The items of --netns.  They must outlast the finder. */
    pid_t command_pid;       /* If not 0, new processes are looked at more often. */
    bool hides_processes;    /* No label may be the name of a process. */
};

/* Makes the first search before it returns. */
int dps_netns_finder_new(const struct dps_netns_finder_opts *opts,
                         struct dps_netns_finder **finderp, struct dps_error *err);
void dps_netns_finder_free(struct dps_netns_finder *finder);

/* Looks for new mounts and new processes right now. */
void dps_netns_finder_look(struct dps_netns_finder *finder);

/* The directory is the caller's between these two calls, which must be soon after each other. */
struct dps_netns_directory *dps_netns_finder_lock(struct dps_netns_finder *finder);
void dps_netns_finder_unlock(struct dps_netns_finder *finder);

/* The label that rows give the namespace with this inode number, also if no source reads it or it
 * is gone.  False if --netns has left it out.  An unknown number starts a search.  The kernel
 * reuses the numbers, so 'cookie' says which is meant, unless it is 0.  'finder' may be NULL. */
bool dps_netns_label_for(struct dps_netns_finder *finder, ino_t identity, uint64_t cookie,
                         char label[DPS_NETNS_LABEL_BYTES]);
