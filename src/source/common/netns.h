/* Network namespaces, named as `ip netns` names them or by a path such as /proc/PID/ns/net. */
#pragma once

#include "base/names.h"
#include "source/common/procfs.h"

#define DPS_NETNS_DIR "/run/netns"
#define DPS_NETNS_OWN "/proc/self/ns/net"

/* A name that a source follows.  The source's sockets and files keep a deleted namespace alive, and
 * with it the peers of its veth devices, so the source must close them when 'has_changed' is set.
 */
struct dps_netns {
    const char *name;
    const char *label; /* What rows call the namespace: 'name', or "" for our own. */
    ino_t identity; /* The namespace's inode number, or 0 if the name is gone or none was given. */
    bool is_named;  /* False if no name was given, and it stands for our own namespace. */
    bool has_changed; /* Since the last refresh, the name has gone, come or been reused. */

    /* Among many namespaces, a read covers only some: all in the first and the last read, and
     * between those the new, the changed and the troubled ones, and a few others in turn.  A source
     * leaves the rows of one that is not due without values, and does not retire them. */
    bool is_due;
    bool is_troubled; /* It has lost packets since the source last had it due. */

    void *state; /* What the source keeps for this namespace. */
};

typedef DPS_ARRAY(struct dps_netns) dps_netns_list;

/* Adds each of 'names', or DPS_NETNS_OWN if there are none.  A second name for the same namespace
 * is skipped.  False if memory ran out. */
bool dps_netns_list_add(dps_netns_list *list, const dps_names *names);

/* The inode number of the namespace that 'name' stands for now, or 0 if there is none. */
ino_t dps_netns_identify(const char *name);

/* Looks the name up again, and sets 'identity' and 'has_changed'. */
void dps_netns_refresh(struct dps_netns *netns);

static inline bool dps_netns_is_gone(const struct dps_netns *netns)
{
    return *netns->label && !netns->identity;
}

/* What rows call the namespace: 'name', or "" for our own. */
const char *dps_netns_label(const char *name);

/* The label that rows give the namespace with this inode number, also if no source reads it.  False
 * if --netns has left it out. */
#define DPS_NETNS_LABEL_BYTES 256
bool dps_netns_label_of(const dps_names *chosen, ino_t identity, char label[DPS_NETNS_LABEL_BYTES]);

/* Runs 'work' inside the namespace and returns its result.  No thread of the caller moves. */
int dps_netns_run(const char *name, int (*work)(void *context, struct dps_error *err),
                  void *context, struct dps_error *err);

/* Calls dps_proc_open() inside the namespace. */
int dps_netns_open_file(const struct dps_netns *netns, struct dps_proc_file *file,
                        struct dps_error *err);

/* Looks in the namespaces 'names' for an interface that 'wanted' names, or matches as a shell
 * pattern.  If there is none, returns -ENODEV and leaves a list of the interfaces in 'err'. */
int dps_netns_find_interface(const dps_names *names, const char *wanted, bool is_pattern,
                             struct dps_error *err);
