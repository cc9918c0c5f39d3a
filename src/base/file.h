/* Descriptor chores. */
#pragma once

#include <stddef.h>

/* Writes everything or returns a negative errno. */
int dps_write_all(int fd, const void *data, size_t len);

/* Closes '*fd' if it is open, and sets it to -1. */
void dps_close(int *fd);
