/* Walks through the files of a directory or an archive, and through the archives among them.  Each
 * member is read as a stream, and nothing is written anywhere.  A member's name is only a label: in
 * a directory every file is opened from its parent's descriptor, and only regular files are. */
#pragma once

#include "input/bytes.h"

/* Past any of these limits, the walk ends with -EFBIG. */
#define DPS_MAX_MEMBERS 1000000
#define DPS_MAX_UNPACKED_BYTES ((uint64_t)32 << 30)
#define DPS_MAX_ARCHIVE_DEPTH 4
#define DPS_MAX_DIRECTORY_DEPTH 64

#define DPS_MEMBER_HEAD_BYTES ((size_t)64 << 10)

struct dps_member {
    const char *path; /* Below the walk's input.  An archive in it reads like a directory. */
    size_t serial;    /* It rises, and is the same in each walk through one input. */
    int64_t mtime_s;
    struct dps_slice head;            /* The first DPS_MEMBER_HEAD_BYTES of its text, as UTF-8. */
    struct dps_member_stream *stream; /* NULL for a link, which has no text. */
    const char *original; /* For a hard link in an archive, the path of an earlier member. */
};

struct dps_member_walk {
    const char *name;      /* For messages. */
    int fd;                /* A directory or an archive. */
    struct dps_slice head; /* What has been read from the archive already. */

    /* Whether a file or a directory is worth opening.  A directory's path ends with a slash. */
    bool (*wants)(struct dps_slice path);

    /* Gets each file that is text, decompressed, and each link, which is not followed.  A failure
     * ends the walk, unless it comes from dps_member_load() and concerns only this member. */
    int (*visit)(struct dps_member_walk *walk, const struct dps_member *member,
                 struct dps_error *err);

    /* Is told of a member that is damaged or cannot be opened.  If it is an archive, what was
     * visited in it, from 'first_serial' on, cannot be trusted. */
    void (*skip)(struct dps_member_walk *walk, size_t first_serial, const char *message);

    /* May be NULL.  Is told which share of an archive's file has been read, and 1 at the end. */
    void (*progress)(double share);
};

/* Damage to the outermost archive is -EBADMSG. */
int dps_walk_members(struct dps_member_walk *walk, struct dps_error *err);

/* Reads all the text of the member that is being visited, at most once.  More than 'limit' bytes
 * are -EFBIG.  Frees 'text' after a failure. */
int dps_member_load(const struct dps_member *member, size_t limit, struct dps_loaded *text);
