#include "view/top/feed.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"

#define SLOW_WAIT_NS (2 * DPS_SECOND)
#define LONGEST_SLOW_PERIOD_NS (30 * DPS_SECOND)

int dps_feed_open(struct dps_feed *feed, bool wakes_for_slow, struct dps_error *err)
{
    *feed =
        (struct dps_feed){ .lock = PTHREAD_MUTEX_INITIALIZER, .wakes_for_slow = wakes_for_slow };
    feed->tick_fd = eventfd(0, EFD_CLOEXEC);
    return feed->tick_fd < 0 ? dps_fail(err, -errno, "cannot create an eventfd") : 0;
}

void dps_feed_stop(struct dps_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->stopped = true;
    dps_live_findings_free(&feed->findings);
    pthread_mutex_unlock(&feed->lock);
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
    if (!feed->stopped)
        dps_live_findings_add(&feed->findings, frame);
    bool ends_tick = frame->flags & DPS_FRAME_ENDS_TICK;
    if (ends_tick)
        feed->last_tick_ns = dps_now_ns();
    pthread_mutex_unlock(&feed->lock);

    bool wakes = ends_tick || (feed->wakes_for_slow && frame->flags & DPS_FRAME_SLOW);
    if (take && wakes)
        eventfd_write(feed->tick_fd, 1);
}

void dps_feed_wait(struct dps_feed *feed)
{
    eventfd_t n_ticks;
    while (eventfd_read(feed->tick_fd, &n_ticks) && errno == EINTR)
        continue;
}

/* Whether a slow source is still at its first sample, and its second is neither far off nor
 * overdue. */
static bool lacks_slow_rates(const struct dps_live *live)
{
    DPS_EACH (panel, &live->panels) {
        bool is_coming =
            (*panel)->period_ns <= LONGEST_SLOW_PERIOD_NS &&
            live->span.end_ns < (*panel)->time_ns + 2 * (*panel)->period_ns + SLOW_WAIT_NS;
        if ((*panel)->slow && (*panel)->n_slots < 2 && is_coming && (*panel)->intervals.states.n &&
            !(*panel)->intervals.table->annotates)
            return true;
    }
    return false;
}

static bool holds(struct dps_feed *feed, bool (*test)(const struct dps_live *live))
{
    pthread_mutex_lock(&feed->lock);
    bool result = test(&feed->live);
    pthread_mutex_unlock(&feed->lock);
    return result;
}

static bool lacks_ticks(const struct dps_live *live)
{
    return live->n_ticks < 2;
}

bool dps_feed_wait_for_rates(struct dps_feed *feed, int64_t patience_ns)
{
    while (holds(feed, lacks_ticks)) {
        struct timespec timeout = dps_timespec(patience_ns);
        if (!ppoll(&(struct pollfd){ feed->tick_fd, POLLIN }, 1, patience_ns ? &timeout : NULL,
                   NULL))
            return false;
        dps_feed_wait(feed);
    }
    for (int64_t until_ns = dps_now_ns() + LONGEST_SLOW_PERIOD_NS + SLOW_WAIT_NS;
         holds(feed, lacks_slow_rates) && dps_now_ns() < until_ns;)
        usleep(5000);
    /* The next wait is for a tick after this. */
    eventfd_write(feed->tick_fd, 1);
    dps_feed_wait(feed);
    return true;
}
