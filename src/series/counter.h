/* The rules by which every model turns a counter's readings into increases and rates. */
#pragma once

#include "series/intervals.h"

/* All zeros is a counter that stands at zero. */
struct dps_counter {
    uint64_t last;
    uint64_t fell_from; /* While it reads zero after a fall: what it showed before. */
};

enum dps_step {
    DPS_ROSE,

    /* It was reset or has wrapped.  What happened in that interval is unknown. */
    DPS_FELL,

    /* It is back where it was, or beyond, as when a driver reads zeros while its link is down.  The
     * increase counts from the old value, and belongs to no one interval. */
    DPS_RETURNED,
};

static inline enum dps_step dps_counter_step(struct dps_counter *counter, uint64_t now,
                                             uint64_t *increase)
{
    struct dps_counter before = *counter;
    *counter = (struct dps_counter){ now, now ? 0 : before.last | before.fell_from };
    if (before.fell_from && now >= before.fell_from) {
        *increase = now - before.fell_from;
        return DPS_RETURNED;
    }
    *increase = now >= before.last ? now - before.last : 0;
    return now >= before.last ? DPS_ROSE : DPS_FELL;
}
