#include "top/feed.h"

#include <sys/eventfd.h>

#include "base/file.h"

int dps_feed_open(struct dps_feed *feed, struct dps_error *err)
{
    *feed = (struct dps_feed){ .tick_fd = eventfd(0, EFD_CLOEXEC) };
    int rc = feed->tick_fd < 0 ? dps_fail(err, -errno, "cannot create an eventfd") : 0;
    pthread_mutex_init(&feed->lock, NULL);
    return rc;
}

void dps_feed_close(struct dps_feed *feed)
{
    dps_live_free(&feed->live);
    dps_close(&feed->tick_fd);
    pthread_mutex_destroy(&feed->lock);
}

void dps_feed_add(struct dps_feed *feed, const struct dps_frame *frame)
{
    pthread_mutex_lock(&feed->lock);
    /* A pause that begins within a tick lets that tick end, so that it freezes one instant. */
    bool take = !feed->paused || feed->live.within_tick;
    if (take)
        dps_live_add(&feed->live, frame);
    if (frame->flags & DPS_FRAME_ENDS_TICK)
        feed->last_tick_ns = dps_now_ns();
    pthread_mutex_unlock(&feed->lock);

    if (take && frame->flags & DPS_FRAME_ENDS_TICK)
        eventfd_write(feed->tick_fd, 1);
}

void dps_feed_wait(struct dps_feed *feed)
{
    eventfd_t n_ticks;
    while (eventfd_read(feed->tick_fd, &n_ticks) && errno == EINTR)
        continue;
}
