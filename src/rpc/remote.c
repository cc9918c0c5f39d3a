#include "rpc/remote.h"

#include <sys/eventfd.h>

#include "base/file.h"
#include "base/thread.h"

#define RETRY_NS DPS_SECOND
#define LAST_TICK_NS (2500 * DPS_MS)

/* A server that has nothing to say for three intervals and this long is taken for lost. */
#define PATIENCE_NS (10 * DPS_SECOND)

struct dps_remote {
    struct dps_client client;
    struct dps_watch_client watch;
    struct dps_counts_client counts;
    bool is_original; /* The server is not ours. */
    const struct dps_frame *pending;

    dps_sink_fn *sink;
    void *context;
    pthread_t thread;
    bool is_running;
    _Atomic int n_ticks_left; /* If positive, it stops after so many. */

    struct dps_frame last; /* Only its time and its clock count. */
    int64_t last_seen_ns;  /* By our own clock. */
    int64_t shift_ns;
    struct dps_error trouble; /* As it was last told. */
};

int dps_remote_new(const char *address, struct dps_remote **remotep, struct dps_error *err)
{
    struct dps_remote *remote = calloc(1, sizeof *remote);
    if (!remote)
        return dps_no_memory(err);
    remote->client = (struct dps_client){ address, eventfd(0, EFD_CLOEXEC), PATIENCE_NS, -1 };
    if (remote->client.stop_fd < 0) {
        free(remote);
        return dps_fail(err, -errno, "cannot create an eventfd");
    }
    *remotep = remote;
    return 0;
}

static int next_frame(struct dps_remote *remote, struct dps_error *err)
{
    int rc = remote->is_original
                 ? dps_counts_client_next(&remote->counts, &remote->client, &remote->pending, err)
                 : dps_watch_client_next(&remote->watch, &remote->client, &remote->pending, err);
    remote->pending = rc ? NULL : remote->pending;
    return rc;
}

int dps_remote_connect(struct dps_remote *remote, struct dps_origin *origin, struct dps_error *err)
{
    struct dps_client *client = &remote->client;
    dps_client_disconnect(client);
    remote->is_original = false;
    int rc = dps_client_connect(client, err) ?: dps_watch_client_start(&remote->watch, client, err);
    rc = rc ?: next_frame(remote, err);
    if (rc == -ENOSYS) {
        remote->is_original = true;
        rc = next_frame(remote, err);
    }
    if (rc)
        return rc;
    const struct dps_origin *told =
        remote->is_original ? NULL : dps_decoder_origin(remote->watch.decoder);
    *origin =
        told ? *told : (struct dps_origin){ client->address, "", "", "", DPS_COUNTS_PERIOD_NS };
    client->patience_ns = PATIENCE_NS + 3 * DPS_MIN(origin->interval_ns, 24 * 3600 * DPS_SECOND);
    return 0;
}

static void deliver(struct dps_remote *remote)
{
    struct dps_frame frame = *remote->pending;
    frame.time_ns += remote->shift_ns;
    frame.clock.wall_ns -= remote->shift_ns;
    frame.clock.boot_ns -= remote->shift_ns;
    remote->sink(remote->context, &frame);
    if (frame.time_ns >= remote->last.time_ns) {
        remote->last = frame;
        remote->last_seen_ns = dps_now_ns();
    }
    if (frame.flags & DPS_FRAME_ENDS_TICK && remote->n_ticks_left > 0 && !--remote->n_ticks_left)
        eventfd_write(remote->client.stop_fd, 1);
}

/* At the time of the last frame: nothing that is shown may seem newer for it. */
static void warn(struct dps_remote *remote, const char *message)
{
    struct dps_buf events = { 0 };
    dps_event_warn(&events, message);
    struct dps_frame frame = { "remote",
                               0,
                               remote->last.time_ns,
                               0,
                               remote->last.clock,
                               .events = dps_cursor_over(events.data, events.len) };
    if (!events.failed)
        remote->sink(remote->context, &frame);
    dps_buf_free(&events);
}

/* After a reboot, or with another host behind the address, the monotonic clock is another. */
static void join_clocks(struct dps_remote *remote)
{
    int64_t expected_ns = remote->last.time_ns + dps_now_ns() - remote->last_seen_ns;
    if (remote->last.time_ns && llabs(remote->pending->time_ns + remote->shift_ns - expected_ns) >
                                    remote->client.patience_ns)
        remote->shift_ns = expected_ns - remote->pending->time_ns;
}

static void *run(void *arg)
{
    struct dps_remote *remote = arg;
    struct dps_error err;
    for (int rc = 0; rc != -ECANCELED;) {
        struct dps_origin origin;
        if (remote->pending) {
            deliver(remote);
            rc = next_frame(remote, &err);
        } else if (!(rc = dps_remote_connect(remote, &origin, &err))) {
            join_clocks(remote);
            if (*remote->trouble.text)
                warn(remote, "connected again");
            remote->trouble.text[0] = '\0';
        }
        if (!rc || rc == -ECANCELED)
            continue;
        if (strcmp(err.text, remote->trouble.text) != 0)
            warn(remote, err.text);
        remote->trouble = err;
        dps_client_disconnect(&remote->client);
        rc = remote->n_ticks_left ? -ECANCELED
                                  : dps_client_sleep(&remote->client, dps_now_ns() + RETRY_NS);
    }
    return NULL;
}

int dps_remote_run(struct dps_remote *remote, dps_sink_fn *sink, void *context,
                   struct dps_error *err)
{
    remote->sink = sink;
    remote->context = context;
    int rc = dps_thread_start(&remote->thread, "dps-remote", run, remote, err);
    remote->is_running = !rc;
    return rc;
}

static void stop(struct dps_remote *remote)
{
    eventfd_write(remote->client.stop_fd, 1);
    if (remote->is_running)
        pthread_join(remote->thread, NULL);
    remote->is_running = false;
}

void dps_remote_end(struct dps_remote *remote)
{
    remote->n_ticks_left = 1;
    if (remote->is_running)
        dps_client_sleep(&(struct dps_client){ .stop_fd = remote->client.stop_fd },
                         dps_now_ns() + LAST_TICK_NS);
    stop(remote);
}

void dps_remote_free(struct dps_remote *remote)
{
    if (!remote)
        return;
    stop(remote);
    dps_client_disconnect(&remote->client);
    dps_watch_client_free(&remote->watch);
    dps_counts_client_free(&remote->counts);
    dps_close(&remote->client.stop_fd);
    free(remote);
}
