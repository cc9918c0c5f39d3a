/* A bundle is a directory or an archive with what was collected on one host or on several: a sos
 * report, a must-gather, the output of ovs-bugtool, or a folder of pastes.
 *
 * One walk lists the members that are of use (path.h, contents.h), and keeps the text of those that
 * are the best so far.  Which are used is then decided from the whole list (hosts.h), so the order
 * of an archive does not matter.  In the rare case that a text was not kept, a second walk gets it.
 */
#pragma once

#include "input/bytes.h"
#include "ovs/flow/bundle/contents.h"
#include "ovs/flow/session/session.h"

/* More members of use than this, or more bytes in those that are kept, are -EFBIG. */
#define DPS_MAX_BUNDLE_FILES 100000
#define DPS_MAX_BUNDLE_BYTES ((size_t)4 << 30)

/* A member that is of use.  Its strings are in the bundle's arena. */
struct dps_bundle_file {
    size_t serial;
    const char *path;
    struct dps_slice root, root_host, host, pod, bridge; /* As in path.h; each may be empty. */
    bool has_own_host; /* The file itself names its host, and not only its directory. */

    uint64_t subjects;
    struct dps_slice slot; /* Of one host's files that have the same, one is used. */
    enum dps_rank rank;
    int64_t mtime_s;
    bool is_tail;

    bool is_of_host; /* It is of the chosen host, or of all hosts. */
    bool is_shared;  /* It is of all hosts, so the host's own file is better. */
    bool is_used;
    size_t n_equals; /* So many other dumps were as good, but older. */
    struct dps_loaded text;
};

typedef DPS_ARRAY(struct dps_bundle_file) dps_bundle_files;

/* Set the first group of members and leave the rest zero.  Call dps_bundle_free() even after a
 * failure. */
struct dps_bundle {
    const char *name;        /* For messages. */
    const char *wanted_host; /* NULL if there must be only one. */
    uint64_t wanted;         /* The subjects to load. */
    bool prefers_openflow;   /* Datapath flows are wanted only if there are no others. */
    dps_warn_fn *warn;       /* It gets a NULL context. */
    dps_progress *progress;  /* May be NULL. */

    dps_bundle_files files; /* In the order in which they go into a session. */
    struct dps_slice host;  /* The chosen one; empty if nothing names it. */
    uint64_t found;         /* The subjects that it has, loaded or not. */
    size_t n_links;         /* Symbolic links, which were not followed. */
    struct dps_arena strings;
};

/* 'head' is what has been read from 'fd' already.  Several hosts, or not the wanted one, are
 * -EINVAL and -ENOENT. */
int dps_bundle_read(struct dps_bundle *bundle, int fd, struct dps_slice head,
                    struct dps_error *err);

/* Hands the dumps, and all that tells of their bridges, over to a session. */
int dps_bundle_hand_over(struct dps_bundle *bundle, struct dps_flow_session *session,
                         struct dps_error *err);

/* The file that is used for a database or for conntrack, or NULL. */
struct dps_bundle_file *dps_bundle_find(const struct dps_bundle *bundle, enum dps_subject subject);

/* What messages call a file.  It lasts as long as the bundle; NULL if memory ran out. */
const char *dps_bundle_place(struct dps_bundle *bundle, const struct dps_bundle_file *file);

void dps_bundle_free(struct dps_bundle *bundle);
