/* Reading and scanning the text files of /proc. */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/slice.h"

/* A file that is read again and again.  Keeping it open saves most of the cost. */
struct dps_proc_file {
    const char *path;
    bool paged; /* The kernel hands it out a page at a time, in short lines. */
    int fd;
};

#define DPS_PROC_FILE(name) ((struct dps_proc_file){ .path = (name), .fd = -1 })

int dps_proc_open(struct dps_proc_file *file, struct dps_error *err);

/* Replaces the contents of 'text' with the file's, terminated.  Opens the file if need be. */
int dps_proc_read(struct dps_proc_file *file, struct dps_buf *text, struct dps_error *err);

/* Like dps_proc_read(), for a descriptor or a file that is read once.  These and the next two
 * set no message. */
int dps_proc_read_fd(int fd, bool paged, struct dps_buf *text);
int dps_proc_read_at(int dir_fd, const char *path, struct dps_buf *text);

/* Reads the file whose path 'format' gives, once. */
int dps_proc_readf(struct dps_buf *text, const char *format, ...) DPS_PRINTF(2, 3);

/* Reads /proc/PID/NAME once. */
int dps_proc_read_of(pid_t pid, const char *name, struct dps_buf *text);

/* The next entry of 'dir' whose name is a number, as those of processes and descriptors are; or
 * -1 at the end. */
int dps_proc_next_number(DIR *dir);

typedef DPS_ARRAY(pid_t) dps_pids;

/* Appends the numbers in /proc/PID/NAME, or for 'pid' 0 those in /proc.  If 'numbers' is NULL they
 * are only counted.  Returns how many there were, or a negative errno. */
int dps_proc_list(pid_t pid, const char *name, dps_pids *numbers);

/* Skips blanks and reads a number, if there is one before the end of the line. */
static inline bool dps_scan_u64(const char **at, uint64_t *value)
{
    const char *digit = *at;
    while (*digit == ' ' || *digit == '\t')
        digit++;
    if (*digit < '0' || *digit > '9')
        return false;
    uint64_t sum = 0;
    for (; *digit >= '0' && *digit <= '9'; digit++)
        sum = sum * 10 + (uint64_t)(*digit - '0');
    *value = sum;
    *at = digit;
    return true;
}

/* The start of the next line, or the terminator. */
static inline const char *dps_next_line(const char *at)
{
    at = strchrnul(at, '\n');
    return *at ? at + 1 : at;
}

/* What follows 'key' on the first line that starts with it, or NULL. */
const char *dps_find_line(const char *text, const char *key);

/* Reads the number that follows 'key' on that line. */
bool dps_find_u64(const char *text, const char *key, uint64_t *value);

/* Writes a path of mountinfo, which has a blank or a backslash as three octal digits, to 'path'
 * after its first 'len' bytes. */
void dps_mountinfo_path(struct dps_slice text, char path[PATH_MAX], size_t len);

/* The length of the unit in which /proc counts time. */
int64_t dps_proc_tick_ns(void);
