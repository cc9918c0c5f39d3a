/* Which files of a directory make up its rotating recording.  A name such as 00000001.dps proves
 * nothing, since anyone's file can have it: the file's header decides.  The reader and the recorder
 * both go by this. */
#pragma once

#include "store/files.h"

enum dps_segment_kind {
    DPS_SEGMENT_PROVEN,    /* Its header has the rotation's id and the number in its name. */
    DPS_SEGMENT_CONTINUED, /* A plain recording with that id, which a recorder has continued. */
    DPS_SEGMENT_DAMAGED,   /* It has no header, but has records, and a number next to the others. */
    DPS_SEGMENT_BLANK,     /* It has such a number, and only the zeros or stump of a power cut. */
    DPS_SEGMENT_FOREIGN,   /* No part of the recording. */
};

/* A file with a segment's name. */
struct dps_segment {
    uint32_t number;
    char name[DPS_SEGMENT_NAME_BYTES];
    enum dps_segment_kind kind;
    bool is_link;
    bool is_bare; /* It is a header and no more. */

    char head[DPS_FILE_HEADER_BYTES]; /* Its first bytes, filled up with zeros. */

    /* The recorder fills these in. */
    int64_t length_ns;    /* The time that the file covers, less its gaps. */
    uint32_t last_number; /* Above 'number' if later segments are joined to it in the file. */
};

struct dps_segments {
    DPS_ARRAY(struct dps_segment) list; /* By number. */
    bool has_id;
    uint64_t id;
};

/* Lists the directory 'dir', which is open as 'dir_fd'.  Fails if it holds segments of two
 * recordings, or one of a newer format.  Free the list even after a failure. */
int dps_segments_list(struct dps_segments *segments, int dir_fd, const char *dir,
                      struct dps_error *err);

/* Whether the segment's name is, right now, that of a regular file that proves to be that segment
 * of the recording 'id'.  Nothing else may be deleted. */
bool dps_segment_is_proven(int dir_fd, const struct dps_segment *segment, uint64_t id);

/* Opens a file, or all segments of a directory at once, so that a recorder that deletes old ones
 * cannot take any away from us.  "-" is stdin.  'warn', unless NULL, is told of each file that only
 * has a segment's name.  Call dps_files_close() even after a failure. */
int dps_files_open(dps_files *files, const char *path, dps_warn_fn *warn, void *context,
                   struct dps_error *err);

/* Whether 'path' is a directory to be read as one recording, rather than one that holds several. */
bool dps_is_rotation(const char *path);
