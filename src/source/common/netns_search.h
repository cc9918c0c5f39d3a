/* Searches /proc for what keeps network namespaces alive.  The kernel has no list of them. */
#pragma once

#include <fcntl.h>

#include "base/intern.h"
#include "source/common/procfs.h"

/* We open a namespace with these flags, which mean nothing for it.  A search passes over such a
 * descriptor, or two of us would keep a namespace alive for each other for ever. */
#define DPS_NETNS_WATCH_FLAGS (O_NONBLOCK | O_DSYNC)

enum dps_netns_holder {
    DPS_NETNS_MOUNT,   /* A bind mount that we see. */
    DPS_NETNS_PROCESS, /* A process or a thread that is in it. */
    DPS_NETNS_HANDLE,  /* A descriptor, or a mount in another mount namespace. */
    DPS_NETNS_CHOSEN,  /* A name of --netns. */
};

struct dps_netns_sighting {
    ino_t identity;
    enum dps_netns_holder holder;
    const char *path; /* What opens the namespace. */
    pid_t pid;        /* 0 for a mount of our own. */
    bool is_recent;   /* The holder did not exist when the first search was made. */
};

/* It starts as zeros, but for the first two members.  One thread at a time may use it. */
struct dps_netns_search {
    void (*found)(void *context, const struct dps_netns_sighting *sighting);
    void *context;

    /* The marks of the namespaces of processes that we may not inspect: see dps_netns_mark(). */
    struct dps_intern hidden;

    bool has_read_mounts;
    pid_t last_pid; /* The latest that the kernel had given out, or 0. */
    DPS_ARRAY(struct dps_recent_task {
        pid_t pid;
        int64_t until_ns;
    })
    recent;

    pid_t resume_pid; /* Where dps_netns_search_deeply() ran out of time, or 0. */
    struct dps_intern mount_namespaces;
    struct dps_buf text;
};

void dps_netns_search_mounts(struct dps_netns_search *search);
void dps_netns_search_processes(struct dps_netns_search *search);

/* Looks at the processes and threads that began in about the last second, and at 'also_pid' unless
 * that is 0.  Nearly every new namespace is made by one of those. */
void dps_netns_search_recent(struct dps_netns_search *search, pid_t also_pid);

/* Looks at threads, descriptors and other mount namespaces.  Returns false if that took more than
 * 'budget_ns' of CPU time, and the next call then goes on from there. */
bool dps_netns_search_deeply(struct dps_netns_search *search, int64_t budget_ns);

void dps_netns_search_free(struct dps_netns_search *search);

/* The inode number of the namespace that a link in /proc stands for, or 0 with errno set. */
ino_t dps_netns_of_link(int dir_fd, const char *path);

/* A number that is the same for two processes if they share a network namespace, or 0.  It needs no
 * privilege.  'pid' 0 is the calling thread. */
ino_t dps_netns_mark(pid_t pid);
