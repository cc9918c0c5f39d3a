/* Plays a recording into a feed, a tick at a time. */
#pragma once

#include "view/top/feed.h"

/* A stream of frames that can be rewound. */
struct dps_tape {
    /* Returns 1 and a frame, which is valid until the next call; 0 at the end; or an error. */
    int (*next)(void *context, const struct dps_frame **framep, struct dps_error *err);

    /* Goes to somewhere at or before 'target'. */
    int (*seek)(void *context, struct dps_instant target, struct dps_error *err);

    void *context;
    struct dps_span span;
    int64_t interval_ns;
};

/* Set the first two members; the rest starts as zeros. */
struct dps_replay {
    const struct dps_tape *tape;
    struct dps_feed *feed;           /* The caller holds its lock, or is its only thread. */
    const struct dps_frame *pending; /* Read, but not yet due. */
    bool ended;
};

/* Plays the ticks that began by 'until', but no more than 'max_ticks'. */
int dps_replay_advance(struct dps_replay *replay, struct dps_instant until, uint64_t max_ticks,
                       struct dps_error *err);

/* Shows the last tick that began by 'target', or else the first, with its history. */
int dps_replay_seek(struct dps_replay *replay, struct dps_instant target, struct dps_error *err);

/* Plays one tick. */
int dps_replay_step(struct dps_replay *replay, struct dps_error *err);

/* The target for a time that a user named, unless it lies outside the recording.  Ticks begin a
 * little late, and 2 s means the one at 2.0001 s. */
int dps_replay_resolve(const struct dps_tape *tape, struct dps_when when,
                       struct dps_instant *instant, struct dps_error *err);
