/* Finds the process that has a socket, among the descriptors in /proc.  A host may have millions of
 * those, so a search has a budget, and the next one goes on where it stopped. */
#pragma once

#include "base/map.h"
#include "source/common/procfs.h"
#include "source/common/program.h"
#include "source/common/workload.h"

/* A process that has a socket. */
struct dps_socket_owner {
    pid_t pid;
    char pid_text[12], name[DPS_PROCESS_NAME_LEN + 1];
    struct dps_workload workload;

    unsigned n_refs;
    int64_t named_ns, cpu_ns, cpu_read_ns, state_read_ns;
    int is_runnable;
    bool is_stale;
};

/* Where a search puts what it finds. */
struct dps_wanted_socket {
    struct dps_socket_owner **owner; /* Gets a reference. */
    int *fd;                         /* Gets the owner's number for the socket. */
};

/* All zeros is empty. */
struct dps_socket_owners {
    DPS_ARRAY(struct dps_searched_process) processes;
    DPS_MAP(struct dps_wanted_socket) wanted; /* By inode. */
    DPS_MAP(bool) namespaces;                 /* Those of 'wanted', and whether it is urgent. */
    int64_t newest_ns;                        /* When the newest of 'wanted' was first seen. */
    bool is_urgent;
    bool was_refused; /* A process has hidden its descriptors from us. */
    struct dps_buf text;
};

/* Has the next search look for the socket. */
void dps_socket_owners_want(struct dps_socket_owners *owners, uint32_t inode, ino_t netns,
                            int64_t seen_ns, bool is_urgent, struct dps_wanted_socket wanted);

/* Looks through the processes that may have what is wanted, first those of the same namespaces.
 * Returns false if the budget ran out before it was done. */
bool dps_socket_owners_search(struct dps_socket_owners *owners, int64_t now_ns,
                              long max_descriptors);

void dps_socket_owners_free(struct dps_socket_owners *owners);

/* The CPU time that the process has used, read once for each 'now_ns'; -1 if it has been reaped. */
int64_t dps_owner_cpu_ns(struct dps_socket_owner *owner, int64_t now_ns);

/* 1 if one of its threads runs or waits for a CPU, as a throttled one does; 0 if none does; -1 if
 * that is unknown.  It too is read once for each 'now_ns'. */
int dps_owner_is_runnable(struct dps_socket_owner *owner, int64_t now_ns);

/* Whether the process is gone; or with 'checks_names', has another name or cgroup by now. */
bool dps_owner_is_stale(struct dps_socket_owner *owner, int64_t now_ns, bool checks_names,
                        struct dps_buf *text);

/* Whether the process has exited, or has begun to. */
bool dps_owner_has_exited(const struct dps_socket_owner *owner, struct dps_buf *text);

/* Both take NULL. */
struct dps_socket_owner *dps_owner_ref(struct dps_socket_owner *owner);
void dps_owner_unref(struct dps_socket_owner *owner);
