/* The loop of the full-screen view: wait for a tick, a key or a signal, then draw. */
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "view/top/session.h"
#include "view/top/terminal.h"

/* However short the interval, the eye needs no more than this. */
#define FASTEST_DRAW_NS (50 * DPS_MS)

/* Often enough to notice that the data has gone stale. */
#define IDLE_DRAW_MS 1000

struct loop {
    struct dps_session session;
    struct dps_buf screen;
    int signal_fd;
    int64_t drawn_ns;
};

static int play(struct dps_session *session, struct dps_error *err)
{
    if (!session->opts.tape || session->opts.feed->paused)
        return 0;
    int64_t now_ns = dps_now_ns();
    session->position_ns += (now_ns - session->position_at_ns) * session->speed;
    session->position_at_ns = now_ns;
    int rc = dps_replay_advance(
        &session->replay, (struct dps_instant){ .ns = session->position_ns }, UINT64_MAX, err);
    session->opts.feed->paused = session->replay.ended;
    return rc;
}

/* The terminal may be slow, so it is written to without the lock, which sampling needs. */
static int draw(struct loop *loop, struct dps_error *err)
{
    struct dps_session *session = &loop->session;
    dps_terminal_size(&session->width, &session->height);
    struct dps_feed *feed = session->opts.feed;
    pthread_mutex_lock(&feed->lock);
    int rc = play(session, err);
    /* A pause freezes the live findings.  In a replay it shows one tick, with its own findings. */
    if (session->opts.tape || !feed->paused)
        dps_live_findings_update(&feed->findings, &feed->live, feed->paused);
    dps_session_draw(session, &loop->screen);
    bool out_of_memory =
        loop->screen.failed || feed->live.out_of_memory || feed->findings.out_of_memory;
    pthread_mutex_unlock(&feed->lock);

    if (rc || out_of_memory)
        return rc ? rc : dps_no_memory(err);
    dps_terminal_paint(&loop->screen);
    loop->drawn_ns = dps_now_ns();
    return 0;
}

static int take_keys(struct dps_session *session, struct dps_error *err)
{
    int rc = 0;
    for (int key; !rc && !session->quit && (key = dps_terminal_key()) != DPS_KEY_NONE;) {
        pthread_mutex_lock(&session->opts.feed->lock);
        rc = dps_session_key(session, key, err);
        pthread_mutex_unlock(&session->opts.feed->lock);
    }
    return rc;
}

static int timeout_ms(const struct dps_session *session)
{
    const struct dps_frame *next = session->replay.pending;
    if (!next || session->opts.feed->paused)
        return IDLE_DRAW_MS;
    int64_t wait_ns = (next->time_ns - session->position_ns) / session->speed;
    return (int)DPS_CLAMP(wait_ns / DPS_MS + 1, FASTEST_DRAW_NS / DPS_MS, IDLE_DRAW_MS);
}

static void wait_for_news(struct loop *loop)
{
    struct pollfd fds[] = {
        { .fd = dps_terminal_fd(), .events = POLLIN },
        { .fd = loop->signal_fd, .events = POLLIN },
        { .fd = loop->session.opts.feed->tick_fd, .events = POLLIN },
    };
    poll(fds, DPS_COUNT(fds), timeout_ms(&loop->session));
    if (fds[2].revents) {
        int64_t early_ns = loop->drawn_ns + FASTEST_DRAW_NS - dps_now_ns();
        poll(fds, 2, (int)(DPS_MAX(early_ns, 0) / DPS_MS));
        dps_feed_wait(loop->session.opts.feed);
    }
    loop->session.quit |= fds[0].revents & (POLLHUP | POLLERR) || fds[1].revents;
}

/* A replay opens on its second tick, the first that has rates. */
static int start_replay(struct dps_session *session, struct dps_error *err)
{
    const struct dps_top_opts *opts = &session->opts;
    session->replay = (struct dps_replay){ .tape = opts->tape, .feed = opts->feed };
    opts->feed->paused = opts->start != NULL;
    int rc =
        opts->feed->paused
            ? dps_replay_seek(&session->replay, *opts->start, err)
            : dps_replay_advance(&session->replay, (struct dps_instant){ .ns = INT64_MAX }, 2, err);
    dps_session_resume(session);
    return rc;
}

/* The signals stay blocked, since all that follows is the program's exit. */
static int catch_signals(struct dps_error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGQUIT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? dps_fail(err, -errno, "cannot catch signals") : fd;
}

int dps_top_run(const struct dps_top_opts *opts, struct dps_error *err)
{
    struct loop loop = { .session = { .opts = *opts, .live = &opts->feed->live, .speed = 1 } };
    int rc = opts->tape ? start_replay(&loop.session, err) : 0;
    if (rc)
        return rc;
    loop.signal_fd = catch_signals(err);
    if (loop.signal_fd < 0)
        return loop.signal_fd;

    rc = dps_terminal_open(opts->color, err);
    while (!rc && !loop.session.quit && !(rc = draw(&loop, err))) {
        wait_for_news(&loop);
        rc = take_keys(&loop.session, err);
    }
    dps_terminal_close();
    close(loop.signal_fd);
    dps_buf_free(&loop.screen);
    dps_map_free(&loop.session.view.orders);
    dps_layout_states_free(&loop.session.layout_states);
    return rc;
}
