/* Opens paths as a privileged program must: through no other user's symbolic link, in any
 * component.  Each step is taken from the descriptor of the one before, so nothing can be swapped
 * in between.  docs/security.md states the rules. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Whether we are root, or hold a capability. */
bool dps_is_privileged(void);

/* Whether that is root, or the user that we run as. */
bool dps_is_trusted_user(uid_t uid);

/* A name in a directory that is held open, for mkdirat(), renameat(), unlinkat() and the like.
 * It may have become a link since: never let such a call follow it. */
struct dps_dirent {
    int dir_fd; /* O_PATH. */
    char name[NAME_MAX + 1];
    bool ends_in_slash;
    bool is_proc_link; /* As /dev/stdout leads to: it can be opened, but not replaced. */
};

/* Walks to the last component of 'path', which need not exist; if that is a link, then on to its
 * target, unless 'flags' has O_NOFOLLOW.  'at' is a directory or AT_FDCWD.  Another user's link is
 * -EPERM.  The message is "cannot write PATH: ..." if 'flags' has O_WRONLY or O_RDWR, else "cannot
 * open PATH: ...".  The caller closes 'entry->dir_fd', which is -1 after a failure. */
int dps_safe_find(struct dps_dirent *entry, int at, const char *path, int flags,
                  struct dps_error *err);

/* openat() by way of dps_safe_find(): returns a descriptor or a negative errno.  Adds O_CLOEXEC
 * and O_NOCTTY, and refuses another user's FIFO, so only one that root or we made can make it wait.
 * O_CREAT needs O_EXCL.  For stat(), open with O_PATH; for opendir(), with O_DIRECTORY. */
int dps_safe_open(int at, const char *path, int flags, mode_t mode, struct dps_error *err);

/* Opens for reading what must be a regular file, because we found it rather than were given it. */
int dps_safe_open_regular(int at, const char *path, struct dps_error *err);

/* Reads the first bytes of a regular file, and returns how many it got: 0 after any failure. */
size_t dps_safe_peek(int at, const char *path, void *bytes, size_t size);
