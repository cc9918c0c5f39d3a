/* What a source is.  A new one is a directory here and a row in meson.build. */
#pragma once

#include <sys/types.h>

#include "base/option.h"
#include "metric/frame.h"
#include "source/common/keyed.h"
#include "source/common/netns_finder.h"
#include "source/common/trouble.h"

struct dps_trace_opts;

/* What our threads take of a process that we share with a program. */
struct dps_own_use {
    int64_t cpu_ns;
    uint64_t n_threads;
};

typedef struct dps_own_use dps_own_use_fn(void);

#define DPS_MIN_INTERVAL_NS DPS_MS
#define DPS_MAX_INTERVAL_NS (24 * 3600 * DPS_SECOND)

/* The room for sources' tables and own options.  The compiler checks all four. */
#define DPS_MAX_SOURCE_TABLES 8
#define DPS_MAX_SOURCES 32
#define DPS_MAX_OPTIONS 8
#define DPS_MAX_OPTIONS_BYTES 128

/* What the user and the command chose.  It starts as zeros, and outlives the sources that are
 * opened with it.  See source/options.h. */
struct dps_source_opts {
    dps_names sources; /* The items of -s: "nic", "+bpf", "all".  None means the default. */
    int64_t interval_ns;

    dps_names interfaces; /* Shell patterns. */
    dps_names namespaces; /* Names under /run/netns, paths, or "all". */

    dps_pids pids;
    dps_names matches;
    bool all_processes; /* Follow every process, unless some were chosen. */
    bool arguments;     /* Keep whole command lines, and not just the programs' paths. */
    bool public_paths;  /* Take those paths only from what every user can read. */

    /* For the library, which follows the program that it runs in, unless there are 'matches'. */
    dps_own_use_fn *own_use;

    /* Our child, which waits before its exec until the first sample has been taken. */
    pid_t command_pid;
    const char *command_path;
    pid_t relay_pid; /* Our other child, which passes signals on and is no part of COMMAND. */

    const struct dps_trace_opts *trace; /* What profile wants of COMMAND: see tracing.h. */

    bool diagnoses;        /* The default sources include those that are 'for_diagnosis'. */
    bool explains_losses;  /* The drop source is among the choices. */
    bool finds_namespaces; /* The choices need the sample's 'netns_finder'. */
    bool probe;            /* Opened only to see whether it works: switch nothing on. */

    _Alignas(max_align_t) char own[DPS_MAX_SOURCES][DPS_MAX_OPTIONS_BYTES];
};

/* Where a source puts what it reads.  It stays in place from open to close. */
struct dps_sample {
    /* A block for each of the class's tables, and a way to find its rows by their labels. */
    struct dps_block blocks[DPS_MAX_SOURCE_TABLES];
    struct dps_keyed keyed[DPS_MAX_SOURCE_TABLES];
    struct dps_buf events;
    /* Empty unless the class has a 'netns_state_size'.  They are refreshed before each read.  With
     * --netns all the list grows between reads, but its items never move.  A new one has a state of
     * zeros, so a source sets that up in read(), and not in open(). */
    dps_netns_list namespaces;
    struct dps_netns_finder *netns_finder; /* For dps_netns_label_for().  May be NULL. */

    /* The board may be NULL.  'dropped' has the flows that were posted on it since this source's
     * read before, up to a limit, and only if the class 'follows_trouble'. */
    struct dps_trouble_board *trouble;
    dps_dropped_flows dropped;

    /* open() may set a bit for each table that it cannot read.  Frames then lack that table, for an
     * empty one would say that there was nothing to count. */
    uint64_t unread_tables;

    /* Set before each read.  A source that prepares for a while sets it again. */
    int64_t time_ns;
    int64_t previous_ns; /* The time of the frame before, or 0. */
    bool is_last;        /* No read follows. */

    /* A slow source may set what the read has cost, if its duration would overstate that. */
    int64_t cost_ns;
};

/* One kind of source.  Calls on one instance never overlap, but may come from any thread. */
struct dps_source_class {
    const char *name; /* Typed by users and stored in recordings: never renamed. */
    const char *help;
    bool by_default; /* Only a source without side effects may be. */
    bool
        for_diagnosis; /* diagnose has it by default.  It must not slow packets that get through. */

    /* May be NULL.  Whether the host runs what the source reads.  If not, diagnose leaves it out
     * without a word. */
    bool (*is_present)(void);

    const struct dps_table *tables;
    size_t n_tables;

    /* Its own options, if any.  dps_source_own_opts() returns the struct that they fill. */
    const struct dps_option *options;
    size_t n_options;

    /* If not 0, the source is slow: it gets a thread of its own, is read no more often than this,
     * and after each read rests 'rest_factor' times as long as that took. */
    int64_t slow_period_ns;
    unsigned rest_factor;

    /* It looks into losses.  A post on the board of trouble ends its rest, though not before
     * 'slow_period_ns' has passed, so that it sees sockets and rules while they are still there.
     * A source that is 'by_default' keeps its rest, except under diagnose. */
    bool follows_trouble;

    /* May be NULL.  A slow part of the same source, which is opened along with it. */
    const struct dps_source_class *companion;

    /* May be NULL.  Whether an option asks for this source, as --bpf does. */
    bool (*wanted)(const struct dps_source_opts *opts);

    bool needs_option; /* It has nothing to read without that option, so "all" leaves it out. */

    /* May be NULL.  Whether it would name processes, which a server keeps from some clients. */
    bool (*names_processes)(const struct dps_source_opts *opts);

    /* May be NULL.  'state' is 'state_size' zeroed bytes.  A failure says why, and the remedy. */
    size_t state_size;
    int (*open)(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                struct dps_error *err);

    /* Sets raw values, never rates; all are absent to begin with.  A failure becomes a warning,
     * what was set is kept, and the next tick tries again. */
    int (*read)(void *state, struct dps_sample *sample, struct dps_error *err);

    /* May be NULL.  Also follows a failed open.  The blocks own the rows. */
    void (*close)(void *state);

    /* If not 0, the source reads each namespace of --netns, and gets this many zeroed bytes for
     * each.  close_netns() may be NULL, and is called with those just before close(), and with
     * --netns all also after the read that showed the namespace as gone.  It must take zeros. */
    size_t netns_state_size;
    void (*close_netns)(void *netns_state);
};

#define DPS_BUILD_ASSERT(condition) (0 * sizeof(char[(condition) ? 1 : -1]))
#define DPS_TABLES(array) \
    .tables = (array),    \
    .n_tables = DPS_COUNT(array) + DPS_BUILD_ASSERT(DPS_COUNT(array) <= DPS_MAX_SOURCE_TABLES)

/* The offsets in 'array' are those in 'type'.  If this does not compile, raise the limits. */
#define DPS_OPTIONS(array, type)                                                             \
    .options = (array), .n_options = DPS_COUNT(array) +                                      \
                                     DPS_BUILD_ASSERT(DPS_COUNT(array) <= DPS_MAX_OPTIONS) + \
                                     DPS_BUILD_ASSERT(sizeof(type) <= DPS_MAX_OPTIONS_BYTES)
