/* The network namespaces that searches have found: what holds each, and what it is called.  With
 * --netns all it also keeps them open, until the sources have had their last reading. */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "source/common/netns.h"
#include "source/common/netns_search.h"

#define DPS_MAX_NAMESPACES 8192

/* Whose namespace it is.  What is unknown is empty. */
struct dps_netns_owner {
    char pod[192], container[128], unit[128], process[32];
    pid_t pid;
};

struct dps_netns_entry {
    ino_t identity;
    char *label; /* Unique among those that are not gone.  NULL until it is needed, then fixed. */
    char *name;  /* That of `ip netns`, or NULL.  It stays when the name is deleted. */
    struct dps_netns_owner *owner; /* May be NULL. */

    /* What is known to hold it.  Each may be NULL or 0. */
    char *mount, *handle;
    pid_t pid;
    uint64_t mount_round; /* The latest search of the mounts that saw 'mount'. */

    int64_t found_ns, gone_ns;
    int64_t orphaned_ns; /* Since when no holder is known, or 0.  It stays once it is gone. */
    uint64_t generation; /* That of the directory when this last changed. */
    uint64_t cookie;     /* Tells it from others with its inode number.  0 until it is needed. */
    bool is_own, is_host;
    bool is_new;       /* It was made after the first search. */
    bool is_chosen;    /* --netns names it. */
    bool was_asked;    /* The drop source has wanted its label. */
    bool is_refused;   /* We may not enter it. */
    bool is_left_out;  /* There was no room for it. */
    bool has_namesake; /* Another has had the same label, at another time. */

    struct dps_netns_door door; /* Its 'fd' is -1 unless the sources can read the namespace. */
    char path[40];              /* That of the descriptor. */
    uint64_t taken, released;   /* A bit for each follower that has had it, or is done with it. */
};

/* Callers hold 'lock' for all but dps_netns_directory_init() and dps_netns_directory_destroy(). */
struct dps_netns_directory {
    pthread_mutex_t lock;
    DPS_ARRAY(struct dps_netns_entry *) entries; /* Oldest first.  The first is our own. */
    DPS_MAP(struct dps_netns_entry *) latest;    /* By inode number.  An item may be NULL. */

    bool opens;           /* It is for --netns all. */
    bool hides_processes; /* No label may be the name of a process. */
    bool is_complete;     /* A search has looked everywhere, so what is found now is new. */
    size_t n_open, max_open;
    size_t n_hidden; /* Namespaces of processes that we may not inspect. */
    int home_fd;     /* As in a door. */
    ino_t host_mark;
    char own_cgroup[512];

    uint64_t followers; /* A bit for each source that reads the namespaces. */
    uint64_t mount_round;
    size_t next_verified, n_verifications;
    uint64_t generation; /* Rises with each change. */
    int64_t tick_ns;     /* When the latest tick began whose sources have all been read. */
};

/* The directory starts as zeros, but for 'opens' and 'hides_processes'.  It is to be destroyed even
 * if this fails.  With 'opens', this raises the process's soft limit of descriptors. */
int dps_netns_directory_init(struct dps_netns_directory *directory, struct dps_error *err);
void dps_netns_directory_destroy(struct dps_netns_directory *directory);

/* The latest namespace with this inode number, or NULL. */
struct dps_netns_entry *dps_netns_directory_find(const struct dps_netns_directory *directory,
                                                 ino_t identity);

/* The same for the namespace that also has this cookie, as SO_NETNS_COOKIE gives it. */
struct dps_netns_entry *
dps_netns_directory_find_exactly(const struct dps_netns_directory *directory, ino_t identity,
                                 uint64_t cookie);

/* Adds a namespace whose holder is not known.  NULL if memory ran out. */
struct dps_netns_entry *dps_netns_directory_add(struct dps_netns_directory *directory,
                                                ino_t identity);

void dps_netns_directory_note(struct dps_netns_directory *directory,
                              const struct dps_netns_sighting *sighting);

/* Opens the namespace for the sources, if that is wanted, allowed and within the limit. */
void dps_netns_directory_open(struct dps_netns_directory *directory, struct dps_netns_entry *entry);

/* Forgets the mounts that the latest round has not seen, and with 'tasks' also the other holders
 * that have let go.  Returns whether some namespace is left without a known holder. */
bool dps_netns_directory_verify(struct dps_netns_directory *directory, bool tasks);

/* Takes the namespaces for gone that have had no holder since a search that began at 'since_ns'. */
void dps_netns_directory_retire(struct dps_netns_directory *directory, int64_t since_ns);

/* Closes a namespace that is gone, once all followers are done with it. */
void dps_netns_directory_release(struct dps_netns_directory *directory,
                                 struct dps_netns_entry *entry);

/* Gives the namespace its label, if it has none.  A very young one may be about to get its name or
 * its program, or its label may be about to become free.  It is then left without, unless 'now' is
 * set.  Returns whether it has a label. */
bool dps_netns_directory_label(struct dps_netns_directory *directory, struct dps_netns_entry *entry,
                               bool now);

/* What rows call a namespace that has a label. */
static inline const char *dps_netns_entry_label(const struct dps_netns_entry *entry)
{
    return entry->is_own ? "" : entry->label;
}

struct dps_netns_census {
    size_t n_read;
    size_t n_unreadable; /* At least so many are closed to us for lack of privilege. */
    size_t n_left_out;   /* For lack of descriptors. */
};

/* Only for a directory that 'opens'. */
struct dps_netns_census dps_netns_directory_count(const struct dps_netns_directory *directory);
