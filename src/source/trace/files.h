/* The files that traced processes have mapped as code.  Each is opened at once, before it can be
 * deleted or replaced, but read only when a stack leads through it. */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "source/trace/image.h"

/* What is known of one address. */
struct dps_code_location {
    const char *function; /* Empty if unknown. */
    Dwarf_Frame *frame;   /* May be NULL. */
    bool is_start;        /* In the code where a process begins, which nothing called. */
};

struct dps_file_id {
    uint64_t device, inode, generation;
};

struct dps_trace_file {
    char *path;
    struct dps_file_id id;
    size_t n_users;

    int fd;
    struct stat opened;
    bool is_read, is_missing;
    const char *error; /* Why the file is missing; cleared once a warning has said so. */
    struct dps_image *image;

    DPS_MAP(struct dps_code_location) locations; /* By offset. */
};

typedef DPS_ARRAY(struct dps_trace_file *) dps_files;

/* The fact that 'pid' mapped a file from 'start' to 'end' at 'time_ns'. */
struct dps_mapped {
    const char *path;
    struct dps_file_id id;
    uint32_t pid;
    uint64_t start, end;
    int64_t time_ns;
};

/* The file lasts until the next call, and then while it has users.  NULL if memory ran out. */
struct dps_trace_file *dps_files_get(dps_files *files, const struct dps_mapped *mapped);
void dps_files_free(dps_files *files);

/* Looks up an offset in the file, which the first call reads.  The file owns what is returned. */
struct dps_code_location dps_file_locate(struct dps_trace_file *file, uint64_t offset);
