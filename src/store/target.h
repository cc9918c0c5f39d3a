/* Where a new recording's bytes go: a file, a pipe, or a directory of rotating segments. */
#pragma once

#include "store/ring.h"

struct dps_target_opts {
    const char *path; /* Borrowed for the target's life.  "-" is stdout. */
    bool force;       /* Replace what is there, which a rotating one would continue. */
    int64_t keep_ns;  /* If not 0, rotate, and keep at least this much. */
};

bool dps_target_is_stdout(const struct dps_target_opts *opts);

/* The path, or "standard output", for messages. */
const char *dps_target_name(const struct dps_target_opts *opts);

struct dps_target {
    struct dps_target_opts opts;
    struct dps_dirent entry; /* The last component of its path, and its directory. */
    int fd;
    bool is_file; /* Rather than a pipe or a device. */
    struct dps_file_header header;
    uint64_t file_bytes;    /* Of whole records in the current file. */
    uint64_t earlier_bytes; /* The part of 'file_bytes' that earlier runs wrote. */
    uint64_t total_bytes;   /* Written in all, deleted segments included. */
    struct dps_ring ring;   /* If it rotates, or takes the place of one that did. */
    dps_asides replaced;    /* What 'force' replaces, kept until the start has succeeded. */
};

#define DPS_TARGET_CLOSED \
    ((struct dps_target){ .entry.dir_fd = -1, .fd = -1, .ring = DPS_RING_CLOSED })

/* Deletes nothing yet.  Call dps_target_close() even after a failure. */
int dps_target_open(struct dps_target *target, const struct dps_target_opts *opts,
                    struct dps_error *err);

/* The start has succeeded: deletes what 'force' replaces, and the segments that are too old. */
int dps_target_confirm(struct dps_target *target, struct dps_error *err);

/* The start has failed: leaves all as dps_target_open() found it. */
void dps_target_take_back(struct dps_target *target);

void dps_target_close(struct dps_target *target);

/* Appends whole records.  After a failure a file ends with those that came before. */
int dps_target_write(struct dps_target *target, const void *bytes, size_t len,
                     struct dps_error *err);

/* Waits until a file is on disk, and closes it. */
int dps_target_end_file(struct dps_target *target, struct dps_error *err);

/* After dps_target_end_file(): starts the next segment.  'trim' deletes those that are too old. */
int dps_target_start_segment(struct dps_target *target, bool trim, struct dps_error *err);
