/* The full-screen view. */
#pragma once

#include "view/top/feed.h"
#include "view/top/replay.h"

struct dps_top_opts {
    struct dps_feed *feed;
    const char *host;
    int64_t interval_ns;
    bool color;

    /* For a replay, which then fills the feed. */
    const struct dps_tape *tape;
    const struct dps_instant *start; /* If not NULL, begin there, paused. */
};

/* Returns when the user quits, or a signal asks us to. */
int dps_top_run(const struct dps_top_opts *opts, struct dps_error *err);
