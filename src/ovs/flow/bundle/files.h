/* The list of what a bundle has.  bundle.h fills it, hosts.h and copies.h choose in it, and
 * report.h tells it. */
#pragma once

#include "ovs/flow/bundle/contents.h"
#include "ovs/flow/dump.h"

/* A member that is of use.  Its strings are in the bundle's arena. */
struct dps_bundle_file {
    size_t serial;
    size_t text_serial; /* That of the member with its text, which differs for a hard link. */
    const char *path;
    struct dps_slice root, root_host, host, pod, bridge,
        title;         /* As in path.h; each may be empty. */
    bool has_own_host; /* The file itself names its host, and not only its directory. */
    bool has_guessed_bridge;

    uint64_t subjects;
    struct dps_slice slot; /* Of one host's files that have the same, one is used. */
    enum dps_rank rank;
    uint64_t fingerprint; /* As in contents.h. */
    uint64_t priorities;  /* A hash of those of all its flows, in any order; or 0. */
    int64_t mtime_s;
    bool is_tail, has_cookies;
    bool has_commands; /* It is a paste that may dump several bridges, or one of them twice. */

    bool is_of_host; /* It is of the chosen host, or of all hosts. */
    bool is_shared;  /* It is of all hosts, so the host's own file is better. */
    bool is_used;
    bool has_equal;      /* Another copy was as good, but older. */
    bool has_newer;      /* Another copy was much newer, but worse. */
    bool replaces_ofctl; /* It is the output of bridge/dump-flows, and has beaten ovs-ofctl's. */
    struct dps_loaded text;
};

static inline bool dps_file_names_bridge(const struct dps_bundle_file *file)
{
    return file->bridge.len && !file->has_guessed_bridge;
}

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
    struct dps_arena strings;
};
