/* Holds a whole file or pipe in memory, uninterpreted.  load.h turns such bytes into text. */
#pragma once

#include "base/slice.h"

/* So many NULs follow the text, for readers that look ahead. */
#define DPS_LOAD_PADDING 64

/* A copy rather than a mapping: it may be changed, and a file that shrinks is no SIGBUS. */
struct dps_loaded {
    char *text;
    size_t len;
    size_t mapped;
};

/* What all steps of loading one input share. */
struct dps_load {
    const char *name; /* For messages. */
    size_t limit;     /* More bytes than this, before or after unpacking, are -EFBIG. */
    struct dps_error *err;
};

/* Reads 'fd' to its end.  Call dps_loaded_free() even after a failure. */
int dps_loaded_read(struct dps_loaded *to, int fd, const struct dps_load *load);

/* Appends what 'fd' has until 'to' holds 'len' bytes, and sets '*has_ended' if there are fewer. */
int dps_loaded_read_head(struct dps_loaded *to, int fd, size_t len, bool *has_ended,
                         const struct dps_load *load);

/* Appends all the rest of 'fd'. */
int dps_loaded_read_rest(struct dps_loaded *to, int fd, const struct dps_load *load);

/* Checks the bytes so far against the limit, and makes room for 'extra' more and the padding. */
int dps_loaded_reserve(struct dps_loaded *to, size_t extra, const struct dps_load *load);

/* Says that the input is past its limit, and returns -EFBIG. */
int dps_load_refuse_size(const struct dps_load *load);

/* Makes 'to' a copy of 'bytes'. */
int dps_loaded_copy(struct dps_loaded *to, struct dps_slice bytes, const struct dps_load *load);

void dps_loaded_free(struct dps_loaded *loaded);

static inline struct dps_slice dps_loaded_slice(const struct dps_loaded *loaded)
{
    return (struct dps_slice){ loaded->text, loaded->len };
}
