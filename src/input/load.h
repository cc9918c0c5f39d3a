/* The one way to read a text that a user brings: from a file or a pipe, compressed or not, in UTF-8
 * or, after a byte-order mark, in UTF-16 or UTF-32. */
#pragma once

#include "input/bytes.h"

/* 'name' is for messages.  More than 'limit' bytes, after unpacking, are -EFBIG.  Damaged
 * compression is -EBADMSG.  What kind.h knows to be no text, such as a recording or a tar archive,
 * is -EMEDIUMTYPE.  Call dps_loaded_free() even after a failure. */
int dps_load_fd(struct dps_loaded *loaded, int fd, const char *name, size_t limit,
                struct dps_error *err);
int dps_load_path(struct dps_loaded *loaded, const char *path, size_t limit, struct dps_error *err);

/* Like dps_load_fd(), but sets '*is_bundle' for a directory or an archive, which members.h reads.
 * 'loaded' then has the first bytes, which have been taken out of 'fd'. */
int dps_load_unless_bundle(struct dps_loaded *loaded, int fd, bool *is_bundle,
                           const struct dps_load *load);

/* Turns bytes that are in memory into their text, as dps_load_fd() does after it has read them. */
int dps_load_decode(struct dps_loaded *loaded, const struct dps_load *load);
