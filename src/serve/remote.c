/* Keeps the frames of another host coming, from one of our servers or from an original Counter-Spy,
 * and defines what the module exports. */
#include <sys/eventfd.h>

#include "base/map.h"
#include "base/thread.h"
#include "compat/counter_spy/client.h"
#include "serve/grpc/watch.h"
#include "serve/module.h"

#define RETRY_NS DPS_SECOND
#define LAST_TICK_NS (2500 * DPS_MS)

struct dps_remote {
    struct dps_client client;
    struct dps_watch_client watch;
    struct dps_counts_client counts;
    bool is_original; /* The server is Counter-Spy's, not ours. */
    const struct dps_frame *pending;

    dps_sink_fn *sink;
    void *context;
    pthread_t thread;
    bool is_running;
    _Atomic int n_ticks_left; /* If positive, it stops after so many. */

    struct dps_frame last; /* Only its time and its clock count. */
    int64_t last_seen_ns;  /* By our own clock. */
    int64_t shift_ns;
    int64_t past_ns;              /* The end of what earlier connections have brought, or 0. */
    DPS_MAP(uint64_t) newest_ids; /* By a table's address: the last row whose birth was moved. */
    struct dps_buf events;        /* Scratch. */
    struct dps_error trouble;     /* The failure that was last warned of. */
};

static int next_frame(struct dps_remote *remote, struct dps_error *err)
{
    int rc = remote->is_original
                 ? dps_counts_client_next(&remote->counts, &remote->client, &remote->pending, err)
                 : dps_watch_client_next(&remote->watch, &remote->client, &remote->pending, err);
    remote->pending = rc ? NULL : remote->pending;
    return rc;
}

static int remote_connect(struct dps_remote *remote, struct dps_origin *origin,
                          struct dps_error *err)
{
    struct dps_client *client = &remote->client;
    dps_client_disconnect(client);
    remote->is_original = false;
    int rc = dps_client_connect(client, DPS_GRPC_PORT, err);
    if (rc == -ECONNREFUSED)
        dps_error_remedy(err, "serve listens only on its own 127.0.0.1, and with --metrics not for "
                              "gRPC, unless --grpc says so");
    rc = rc ?: dps_watch_client_start(&remote->watch, client, err) ?: next_frame(remote, err);
    if (rc == -ENOSYS) {
        remote->is_original = true;
        rc = next_frame(remote, err);
    }
    if (rc == -ENOSYS)
        dps_reject(err, rc, "%s is no server of dpscope or of Counter-Spy", client->address);
    if (rc)
        return rc;
    const struct dps_origin *told =
        remote->is_original ? NULL : dps_decoder_origin(remote->watch.decoder);
    *origin =
        told ? *told : (struct dps_origin){ client->address, "", "", "", DPS_COUNTS_PERIOD_NS };
    client->interval_ns = origin->interval_ns;
    return 0;
}

/* A new connection brings every row anew.  One that kept its birth would count from zero again. */
static bool move_births(struct dps_remote *remote, const struct dps_block *block)
{
    uintptr_t table = (uintptr_t)block->table;
    uint64_t *newest_id = dps_map_add(&remote->newest_ids, DPS_BYTES_OF(table), 0);
    if (!newest_id)
        return false;
    uint64_t known_id = *newest_id;
    for (size_t i = block->rows.n; i-- && block->rows.at[i]->id > known_id;) {
        struct dps_row *row = block->rows.at[i];
        row->born_ns = dps_row_moved_birth(row, remote->shift_ns, remote->past_ns);
        *newest_id = DPS_MAX(*newest_id, row->id);
    }
    return true;
}

/* Puts a frame after those of earlier connections.  False if memory ran out. */
static bool move_frame(struct dps_remote *remote, struct dps_frame *frame)
{
    for (size_t i = 0; i < frame->n_blocks; i++) {
        if (!move_births(remote, frame->blocks[i]))
            return false;
    }
    dps_buf_clear(&remote->events);
    *frame = dps_frame_shifted(frame, remote->shift_ns, &remote->events);
    return !remote->events.failed;
}

static int deliver(struct dps_remote *remote, struct dps_error *err)
{
    struct dps_frame frame = *remote->pending;
    remote->pending = NULL;
    if (remote->past_ns && !move_frame(remote, &frame))
        return dps_no_memory(err);
    remote->sink(remote->context, &frame);
    if (frame.time_ns >= remote->last.time_ns) {
        remote->last = frame;
        remote->last_seen_ns = dps_now_ns();
    }
    if (frame.flags & DPS_FRAME_ENDS_TICK && remote->n_ticks_left > 0 && !--remote->n_ticks_left)
        eventfd_write(remote->client.stop_fd, 1);
    return 0;
}

/* The warning has the time of the last frame, so that stale values do not seem newer for it. */
static void warn(struct dps_remote *remote, const char *message)
{
    struct dps_buf events = { 0 };
    dps_event_warn(&events, message);
    struct dps_frame frame = { .source = "remote",
                               .time_ns = remote->last.time_ns,
                               .clock = remote->last.clock,
                               .events = dps_cursor_over(events.data, events.len) };
    if (!events.failed)
        remote->sink(remote->context, &frame);
    dps_buf_free(&events);
}

/* After a reboot, or with another host behind the address, the monotonic clock is another. */
static void join_clocks(struct dps_remote *remote)
{
    int64_t expected_ns = remote->last.time_ns + dps_now_ns() - remote->last_seen_ns;
    int64_t time_ns = remote->pending->time_ns + remote->shift_ns;
    remote->past_ns = remote->last.time_ns;
    if (remote->past_ns && (time_ns <= remote->past_ns ||
                            llabs(time_ns - expected_ns) > dps_client_patience_ns(&remote->client)))
        remote->shift_ns = expected_ns - remote->pending->time_ns;
}

static void *run(void *arg)
{
    struct dps_remote *remote = arg;
    struct dps_error err;
    for (int rc = 0; rc != -ECANCELED;) {
        struct dps_origin origin;
        if (remote->pending) {
            rc = deliver(remote, &err) ?: next_frame(remote, &err);
        } else if (!(rc = remote_connect(remote, &origin, &err))) {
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

static int remote_run(struct dps_remote *remote, dps_sink_fn *sink, void *context,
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

static void remote_end(struct dps_remote *remote)
{
    remote->n_ticks_left = 1;
    if (remote->is_running)
        dps_client_sleep(&(struct dps_client){ .stop_fd = remote->client.stop_fd },
                         dps_now_ns() + LAST_TICK_NS);
    stop(remote);
}

static void remote_free(struct dps_remote *remote)
{
    if (!remote)
        return;
    stop(remote);
    dps_client_close(&remote->client);
    dps_watch_client_free(&remote->watch);
    dps_counts_client_free(&remote->counts);
    dps_map_free(&remote->newest_ids);
    dps_buf_free(&remote->events);
    free(remote);
}

static int remote_new(const struct dps_remote_opts *opts, struct dps_remote **remotep,
                      struct dps_error *err)
{
    struct dps_remote *remote = calloc(1, sizeof *remote);
    if (!remote)
        return dps_no_memory(err);
    int rc = dps_client_open(&remote->client, opts->address, &opts->tls, opts->tls_name, err);
    if (rc)
        remote_free(remote);
    else
        *remotep = remote;
    return rc;
}

__attribute__((visibility("default"))) const struct dps_serve_module dps_module = {
    .head = DPS_MODULE_HEAD,
    .serve = dps_serve,
    .remote = { .new = remote_new,
                .free = remote_free,
                .connect = remote_connect,
                .run = remote_run,
                .end = remote_end },
};
