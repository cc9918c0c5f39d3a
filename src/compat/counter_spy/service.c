/* getFlowCounts.  A call is answered from a reading that begins after it has come.  All who wait
 * share one, which is made on a thread of its own, and those with the same deltas share a reply. */
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/thread.h"
#include "compat/counter_spy/readings.h"
#include "net/grpc/server.h"

/* More that differ wait for the next reading, so that one makes at most 32 MiB of replies. */
#define MAX_REPLIES 8

/* Of the readings that connections keep for their deltas. */
#define MAX_READINGS_BYTES ((size_t)256 << 20)

struct dps_counts_job {
    struct dps_readings *before;
    struct dps_reply *reply;
};

struct dps_counts_service {
    struct dps_server *server;
    struct event *due, *done;
    int done_fd;
    pthread_t thread;
    bool is_busy;

    /* The other thread's, while it runs. */
    struct dps_counts_job jobs[MAX_REPLIES];
    size_t n_jobs;
    struct dps_readings *latest;
    int rc;
    struct dps_error err;
};

static int make_replies(struct dps_counts_service *service, const struct dps_frame *frame)
{
    struct dps_counts counts = { frame->time_ns + dps_clock_offsets().wall_ns,
                                 frame->blocks[DPS_DOCA_COUNTERS] };
    for (int table = DPS_DOCA_PORTS; table >= DPS_DOCA_COUNTERS; table--) {
        DPS_EACH (row, &frame->blocks[table]->rows)
            dps_pipes_add(&counts.pipes, table, *row);
    }
    counts.readings =
        dps_pipes_finish(&counts.pipes) ? dps_readings_new(counts.counters, service->latest) : NULL;
    if (counts.readings) {
        dps_readings_unref(service->latest);
        service->latest = counts.readings;
        for (size_t i = 0; i < service->n_jobs; i++)
            dps_counts_put_reply(&counts, service->jobs[i].before, &service->jobs[i].reply->bytes);
    }
    dps_pipes_free(&counts.pipes);
    return counts.readings ? 0 : dps_no_memory(&service->err);
}

static void *work(void *arg)
{
    struct dps_counts_service *service = arg;
    const struct dps_served_host *host = service->server->host;
    const struct dps_frame *frame;
    service->rc =
        host->read_doca(host->context, &frame, &service->err) ?: make_replies(service, frame);
    eventfd_write(service->done_fd, 1);
    return NULL;
}

static void deliver(struct dps_counts_service *service, struct dps_grpc_call *call)
{
    struct dps_connection *connection = call->connection;
    struct dps_reply *reply = call->job->reply;
    if (service->rc) {
        dps_call_end(call, DPS_GRPC_UNAVAILABLE, service->err.text);
    } else if (reply->bytes.failed) {
        dps_call_end(call, DPS_GRPC_RESOURCE_EXHAUSTED, "out of memory");
    } else {
        dps_readings_unref(connection->readings);
        connection->readings = dps_readings_ref(service->latest);
        dps_call_send(call, dps_buf_slice(&reply->bytes));
        dps_call_end(call, DPS_GRPC_OK, "");
        dps_link_hold(connection->link, reply);
    }
}

/* Those that were answered longest ago are dropped: a new connection knows that it starts anew. */
static void bound_readings(struct dps_counts_service *service)
{
    for (;;) {
        struct dps_connection *connection, *oldest = NULL;
        size_t n_bytes = 0;
        LIST_FOREACH (connection, &service->server->connections, entry) {
            const struct dps_readings *readings = connection->readings;
            if (!readings || readings == service->latest)
                continue;
            n_bytes += readings->n * sizeof *readings->at / readings->refs;
            oldest = oldest && oldest->idle_ns < connection->idle_ns ? oldest : connection;
        }
        if (n_bytes <= MAX_READINGS_BYTES)
            return;
        dps_link_drop(oldest->link);
        dps_readings_unref(oldest->readings);
        oldest->readings = NULL;
    }
}

static void finish_jobs(struct dps_counts_service *service)
{
    DPS_EACH_CALL (call, service->server) {
        /* One whose deadline has passed meanwhile gets no reply, and so keeps its deltas. */
        if (call->job && !call->has_ended)
            deliver(service, call);
        call->job = NULL;
    }
    for (size_t i = 0; i < service->n_jobs; i++) {
        dps_readings_unref(service->jobs[i].before);
        dps_reply_unref(service->jobs[i].reply);
    }
    service->n_jobs = 0;
    bound_readings(service);
}

/* A connection's calls take turns.  Deltas need that, and its link holds only one reply. */
static struct dps_grpc_call *next_of(const struct dps_connection *connection)
{
    struct dps_grpc_call *call, *next = NULL;
    TAILQ_FOREACH (call, &connection->calls, entry) {
        if (!call->is_asked || call->method != DPS_METHOD_COUNTS)
            continue;
        if (call->job || call->has_ended)
            return NULL;
        next = next ?: call;
    }
    return next;
}

/* The call that has waited for longest, of those whose turn it is. */
static struct dps_grpc_call *most_overdue(const struct dps_server *server)
{
    struct dps_grpc_call *oldest = NULL;
    const struct dps_connection *connection;
    LIST_FOREACH (connection, &server->connections, entry) {
        struct dps_grpc_call *call = next_of(connection);
        if (call && (!oldest || call->moved_ns < oldest->moved_ns))
            oldest = call;
    }
    return oldest;
}

static void add_job(struct dps_counts_service *service, struct dps_grpc_call *first)
{
    struct dps_counts_job *job = &service->jobs[service->n_jobs];
    if (!(job->reply = dps_reply_new())) {
        dps_call_end(first, DPS_GRPC_RESOURCE_EXHAUSTED, "out of memory");
        return;
    }
    service->n_jobs++;
    job->before = dps_readings_ref(first->connection->readings);
    const struct dps_connection *connection;
    LIST_FOREACH (connection, &service->server->connections, entry) {
        struct dps_grpc_call *call = next_of(connection);
        if (call && connection->readings == job->before)
            call->job = job;
    }
}

static void on_due(int fd, short what, void *arg)
{
    struct dps_counts_service *service = arg;
    if (service->is_busy)
        return;
    for (struct dps_grpc_call *call;
         service->n_jobs < MAX_REPLIES && (call = most_overdue(service->server));)
        add_job(service, call);
    struct dps_error err;
    int rc =
        service->n_jobs ? dps_thread_start(&service->thread, "dps-counts", work, service, &err) : 0;
    service->is_busy = service->n_jobs && !rc;
    if (rc) {
        service->rc = rc;
        service->err = err;
        finish_jobs(service);
    }
}

static void on_done(int fd, short what, void *arg)
{
    struct dps_counts_service *service = arg;
    eventfd_read(fd, &(eventfd_t){ 0 });
    pthread_join(service->thread, NULL);
    service->is_busy = false;
    finish_jobs(service);
    on_due(-1, 0, service);
}

void dps_counts_asked(struct dps_grpc_call *call)
{
    struct dps_server *server = call->connection->server;
    if (server->host->read_doca)
        event_active(server->counts->due, 0, 0);
    else
        dps_call_end(call, DPS_GRPC_FAILED_PRECONDITION, "doca is not among this server's sources");
}

void dps_counts_gone(struct dps_grpc_call *call)
{
    if (call->unsent.at)
        dps_link_hold(call->connection->link, NULL);
    event_active(call->connection->server->counts->due, 0, 0);
}

struct dps_counts_service *dps_counts_service_new(struct dps_server *server)
{
    struct dps_counts_service *service = calloc(1, sizeof *service);
    if (!service)
        return NULL;
    service->server = server;
    service->done_fd = eventfd(0, EFD_CLOEXEC);
    service->due = event_new(server->base, -1, 0, on_due, service);
    service->done =
        event_new(server->base, service->done_fd, EV_READ | EV_PERSIST, on_done, service);
    if (service->done_fd >= 0 && service->due && service->done && !event_add(service->done, NULL))
        return service;
    dps_counts_service_free(service);
    return NULL;
}

void dps_counts_service_free(struct dps_counts_service *service)
{
    if (!service)
        return;
    if (service->is_busy)
        pthread_join(service->thread, NULL);
    finish_jobs(service);
    if (service->due)
        event_free(service->due);
    if (service->done)
        event_free(service->done);
    dps_close(&service->done_fd);
    dps_readings_unref(service->latest);
    free(service);
}
