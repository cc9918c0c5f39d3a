/* Finds the hierarchies of cgroups that tell of CPU time, on a host with version 1, 2 or both. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

struct dps_cgroup_mount {
    int fd;
    char root[PATH_MAX]; /* The cgroup that is mounted, as /proc names it; empty for "/". */
};

struct dps_cgroup_mounts {
    struct dps_cgroup_mount v1; /* The hierarchy of version 1 with the cpu controller. */
    struct dps_cgroup_mount v2; /* Only this one has pressure. */
};

/* A hierarchy that is not mounted gets the descriptor -1.  Fails if neither is. */
int dps_cgroup_mounts_open(struct dps_cgroup_mounts *mounts, struct dps_error *err);
void dps_cgroup_mounts_close(struct dps_cgroup_mounts *mounts);
