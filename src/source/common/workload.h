/* The names by which people know a process or a cgroup: its systemd unit, container and pod.  They
 * come from /proc, /run and the cgroup's path.  No daemon is asked.  Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* What is unknown or does not apply is empty. */
struct dps_workload {
    char cgroup[512];    /* Its path in the hierarchy that has the cpu controller. */
    char unit[128];      /* "nginx.service" */
    char container[128]; /* Its name, or else the first 12 digits of its id. */
    char pod[192];       /* "NAMESPACE/NAME", or else its UID. */
};

/* False if the process has ended, or is hidden from us. */
bool dps_workload_of_process(pid_t pid, struct dps_workload *workload);

/* The same for a cgroup, by its path.  A pod's own cgroup has the pod's name only after one of its
 * containers has been asked for. */
void dps_workload_of_cgroup(const char *path, struct dps_workload *workload);
