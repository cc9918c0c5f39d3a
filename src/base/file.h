/* Small helpers for file descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* Writes everything or returns a negative errno. */
int dps_write_all(int fd, const void *data, size_t len);

/* Returns a file in memory that holds 'data' and is at its start, or a negative errno. */
int dps_memfd_of(const char *name, const void *data, size_t len);

/* Closes '*fd' if it is open, and sets it to -1. */
void dps_close(int *fd);

static inline bool dps_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
