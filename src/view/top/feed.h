/* The live model, shared between whoever delivers frames and the thread that shows them. */
#pragma once

#include <pthread.h>

#include "view/top/findings.h"

struct dps_feed {
    pthread_mutex_t lock; /* Guards the next five. */
    struct dps_live live;
    struct dps_live_findings findings; /* It gets the frames of a pause too. */
    bool paused;                       /* 'live' gets no frames meanwhile. */
    bool stopped;
    int64_t last_tick_ns; /* By our own clock. */

    /* A slow source's frame counts as a tick.  Its period drifts against the ticks, so that two of
     * its frames can come between two of those, and the first would never be seen. */
    bool wakes_for_slow;

    int tick_fd; /* Readable once a tick has ended. */
};

/* Call dps_feed_close() even after a failure. */
int dps_feed_open(struct dps_feed *feed, bool wakes_for_slow, struct dps_error *err);

/* Drops the findings for good, since they borrow the frames' tables.  Call it before those tables
 * are freed, and dps_feed_close() once no more frames can come. */
void dps_feed_stop(struct dps_feed *feed);
void dps_feed_close(struct dps_feed *feed);

void dps_feed_add(struct dps_feed *feed, const struct dps_frame *frame);

/* Waits until a tick has ended since the last call. */
void dps_feed_wait(struct dps_feed *feed);

/* Waits until there are rates: after the second tick, and briefly for the slow sources' turn.
 * False if that tick has not come within 'patience_ns', where 0 is no limit. */
bool dps_feed_wait_for_rates(struct dps_feed *feed, int64_t patience_ns);
