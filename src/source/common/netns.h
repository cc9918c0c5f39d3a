/* Network namespaces, named as `ip netns` names them or by a path such as /proc/PID/ns/net. */
#pragma once

#include "base/names.h"
#include "source/common/procfs.h"
#include "source/common/trouble.h"

#define DPS_NETNS_DIR "/run/netns"
#define DPS_NETNS_OWN "/proc/thread-self/ns/net"
#define DPS_NETNS_ALL "all"
#define DPS_NETNS_LABEL_BYTES 256

/* An open namespace, and the way back from it: our own, or -1 if we could not return there. */
struct dps_netns_door {
    int fd, home_fd;
    bool is_narrow; /* Descriptors are scarce, so a source keeps none that only saves it time. */
};

/* A namespace that a source reads.  The source's sockets and files keep a deleted one alive, and
 * with it the peers of its veth devices, so the source must close them when 'has_changed' is set.
 *
 * With --netns all, a namespace that has gone is no failure.  It can still be entered in the read
 * that first shows it as gone.  After that read its state is closed and zeroed, and the slot stays
 * gone and is never due, until a new namespace takes it. */
struct dps_netns {
    const char *name;  /* What opens it.  Messages use the label. */
    const char *label; /* What rows call the namespace, or "" for our own. */
    ino_t identity;    /* The namespace's inode number, or 0 if it is gone. */
    bool is_named;     /* --netns has this very name, so the user would miss it. */
    bool has_changed;  /* Since the read before, the name has gone, come or been reused. */

    /* If not 0, it was made during the run, and its counters were zero at this time. */
    int64_t born_ns;

    /* Among many namespaces, a read of diagnose covers only some: all in the first and the last
     * read, and between those the new, the changed and the troubled ones, and a few others in turn.
     * A source leaves the rows of one that is not due without values, and does not retire them. */
    bool is_due;

    /* It has lost packets since the source last had it due.  Without the drop source nobody knows,
     * and this is always set. */
    bool is_troubled;

    /* It is one of many under diagnose, is older than the run, and has had no trouble in it.  A
     * source takes only the readings that its totals need, and does not listen for changes: each
     * listener makes the kernel walk all others of the host when it is bound and closed. */
    bool is_quiet;

    const struct dps_netns_door *door; /* NULL if it is opened by its name each time. */
    struct dps_trouble_board *trouble; /* May be NULL. */
    void *state;                       /* What the source keeps for this namespace. */
};

typedef DPS_ARRAY(struct dps_netns) dps_netns_list;

static inline bool dps_netns_is_all(const dps_names *names)
{
    return dps_names_index(names, DPS_NETNS_ALL) >= 0;
}

/* Adds each of 'names', or DPS_NETNS_OWN if there are none.  A second name for the same namespace
 * is skipped.  False if memory ran out. */
bool dps_netns_list_add(dps_netns_list *list, const dps_names *names);

/* The inode number of the namespace that 'name' stands for now, or 0 if there is none. */
ino_t dps_netns_identify(const char *name);
ino_t dps_netns_identify_fd(int fd);

/* Looks the name up again, and sets 'identity', 'has_changed' and 'born_ns'. */
void dps_netns_refresh(struct dps_netns *netns, int64_t previous_ns);

static inline bool dps_netns_is_gone(const struct dps_netns *netns)
{
    return *netns->label && !netns->identity;
}

/* Says that a counter of loss has risen in the namespace. */
static inline void dps_netns_post_trouble(const struct dps_netns *netns)
{
    if (netns->identity)
        dps_trouble_post(netns->trouble, &(struct dps_dropped_flow){ netns->identity });
}

/* What rows call the namespace: 'name', or "" for our own. */
const char *dps_netns_label(const char *name);

/* Runs 'work' inside the namespace and returns its result.  The calling thread is back in its own
 * when this returns.  With --netns all, going there and back costs two system calls. */
int dps_netns_enter(const struct dps_netns *netns,
                    int (*work)(void *context, struct dps_error *err), void *context,
                    struct dps_error *err);

/* The same for a name, which costs more. */
int dps_netns_run(const char *name, int (*work)(void *context, struct dps_error *err),
                  void *context, struct dps_error *err);

/* Opens the calling thread's namespace as the 'home_fd' of a door, or returns -1. */
int dps_netns_open_home(void);

/* Calls dps_proc_open() inside the namespace. */
int dps_netns_open_file(const struct dps_netns *netns, struct dps_proc_file *file,
                        struct dps_error *err);

/* Looks in the namespaces 'names' for an interface that 'wanted' names, or matches as a shell
 * pattern.  If there is none, returns -ENODEV and leaves a list of the interfaces in 'err'. */
int dps_netns_find_interface(const dps_names *names, const char *wanted, bool is_pattern,
                             struct dps_error *err);
