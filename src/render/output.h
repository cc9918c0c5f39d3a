/* Buffered output to stdout, or to a file that appears whole or not at all, and that only its
 * owner may read. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

struct dps_output {
    /* Append bytes to 'buf' or text with style marks to 'styled', not both between two flushes. */
    struct dps_buf buf, styled;
    bool color; /* Style marks become ANSI sequences, rather than being dropped. */

    int fd;
    const char *name;   /* For messages. */
    int dir_fd;         /* The directory of the finished file. */
    char *target;       /* Its last component names that file.  NULL when we write in place. */
    char *temporary;    /* The file's name until it is finished.  NULL while it has none. */
    struct stat before; /* The file that 'target' named at the opening, or all zeros. */
    bool must_truncate; /* A file that we write in place keeps its bytes until the first flush. */
};

/* 'path' is borrowed; NULL and "-" mean stdout.  Call dps_output_close() even after a failure. */
int dps_output_open(struct dps_output *out, const char *path, struct dps_error *err);

int dps_output_flush(struct dps_output *out, struct dps_error *err);

/* Flushes if a good amount is waiting.  Call it between lines. */
int dps_output_drain(struct dps_output *out, struct dps_error *err);

/* Whether the file that a commit would replace has been made or written since the opening. */
bool dps_output_target_changed(const struct dps_output *out);

/* Flushes, and gives a file its name. */
int dps_output_commit(struct dps_output *out, struct dps_error *err);

/* Discards a file that was not committed. */
void dps_output_close(struct dps_output *out);
