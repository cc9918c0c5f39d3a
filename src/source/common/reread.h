/* For sources that ask other programs.  If a program stalls in the middle of a reading, what is
 * read after it is younger than the frame says, and would show as a spike. */
#pragma once

#include "source/source.h"

/* Set 'n_blocks' and 'read'. */
struct dps_reread {
    size_t n_blocks;
    int (*read)(void *state, struct dps_error *err);
    int64_t took_ns; /* By the last reading. */
};

/* Sets the sample's time and reads.  If that took unusually long, it does both once more.  Returns
 * the failure of either. */
int dps_reread_read(struct dps_reread *reread, void *state, struct dps_sample *sample,
                    struct dps_error *err);
