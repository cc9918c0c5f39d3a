#include "source/common/reread.h"

#define JITTER_NS (10 * DPS_MS)

static int take(struct dps_reread *reread, void *state, struct dps_sample *sample,
                struct dps_error *err)
{
    sample->time_ns = dps_now_ns();
    int rc = reread->read(state, err);
    reread->took_ns = dps_now_ns() - sample->time_ns;
    return rc;
}

int dps_reread_read(struct dps_reread *reread, void *state, struct dps_sample *sample,
                    struct dps_error *err)
{
    int64_t most_ns = 2 * reread->took_ns + JITTER_NS;
    int rc = take(reread, state, sample, err);
    if (reread->took_ns <= most_ns)
        return rc;
    for (size_t i = 0; i < reread->n_blocks; i++)
        dps_block_begin(&sample->blocks[i]);
    return take(reread, state, sample, err) ?: rc;
}
