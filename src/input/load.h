/* Reads a whole text file or pipe as people keep them: plain, gzip or zstd; UTF-8, -16 or -32. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* So many NULs follow the text, for readers that look ahead. */
#define DPS_LOAD_PADDING 64

/* A copy rather than a mapping: it may be changed, and a file that shrinks is no SIGBUS. */
struct dps_loaded {
    char *text;
    size_t len;
    size_t mapped;
};

/* 'name' is for messages.  Text beyond 'limit' bytes, after unpacking, is refused.  Call
 * dps_loaded_free() even after a failure. */
int dps_load_fd(struct dps_loaded *loaded, int fd, const char *name, size_t limit,
                struct dps_error *err);
int dps_load_path(struct dps_loaded *loaded, const char *path, size_t limit, struct dps_error *err);

void dps_loaded_free(struct dps_loaded *loaded);
