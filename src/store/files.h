/* The open files of an existing recording, and whether a file is one.  segments.h finds them. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "store/format.h"

struct dps_file {
    char *name; /* For messages. */
    int fd;
    bool seekable;
};

typedef DPS_ARRAY(struct dps_file) dps_files;

void dps_files_close(dps_files *files);

/* Takes over 'fd' and 'name', which is NULL if memory ran out. */
int dps_files_add(dps_files *files, int fd, char *name, struct dps_error *err);

/* Opens the segment 'entry' of the directory 'dir', which is open as 'dir_fd'. */
int dps_files_add_segment(dps_files *files, int dir_fd, const char *dir, const char *entry,
                          struct dps_error *err);

/* The current size, or 0 for a pipe. */
uint64_t dps_file_size(const struct dps_file *file);

/* Reads the header in a file's first 'len' bytes, or says what the file is instead. */
int dps_file_identify(const char *name, const char *bytes, size_t len,
                      struct dps_file_header *header, struct dps_error *err);

/* Whether 'path' is a regular file that starts like a recording, even a damaged one. */
bool dps_is_recording(const char *path);
