/* Buffered output to stdout, or to a file that appears whole or not at all, and that only its
 * owner may read. */
#pragma once

#include "base/buf.h"

struct dps_output {
    struct dps_buf buf;    /* Append bytes here, */
    struct dps_buf styled; /* or text with style marks here, but not both between two flushes. */
    bool color;

    int fd;
    const char *name;   /* For messages. */
    int dir_fd;         /* Where the finished file goes, */
    char *target;       /* under the last component of this; NULL when we write in place. */
    char *temporary;    /* Its name until then; NULL while it has none. */
    bool must_truncate; /* A file that we write in place keeps its bytes until the first flush. */
};

/* 'path' is borrowed; NULL and "-" mean stdout.  Call dps_output_close() even after a failure. */
int dps_output_open(struct dps_output *out, const char *path, struct dps_error *err);

int dps_output_flush(struct dps_output *out, struct dps_error *err);

/* Flushes if a good amount is waiting.  Call it between lines. */
int dps_output_drain(struct dps_output *out, struct dps_error *err);

/* Flushes, and gives a file its name. */
int dps_output_commit(struct dps_output *out, struct dps_error *err);

/* Discards a file that was not committed. */
void dps_output_close(struct dps_output *out);
