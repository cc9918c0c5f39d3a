/* getFlowCounts.  A call is answered from a reading that begins after it has come.  All who wait
 * share one, which is made on a thread of its own, and those with the same deltas share a reply. */
#include "compat/counter_spy/service.h"

#include "base/thread.h"
#include "compat/counter_spy/readings.h"

/* Calls that need further replies wait for the next reading, so one makes at most 32 MiB. */
#define MAX_REPLIES 8

/* Bounds the readings that connections keep for their deltas. */
#define MAX_READINGS_BYTES ((size_t)256 << 20)

struct dps_counts_job {
    struct dps_readings *before;
    struct dps_reply *reply;
};

struct dps_counts_service {
    struct dps_grpc_service base;
    dps_read_doca_fn *read_doca;
    void *context;
    pthread_t thread;
    bool is_busy;
    atomic_bool is_done; /* The thread can be joined. */

    /* While the thread runs, only it uses what follows. */
    struct dps_counts_job jobs[MAX_REPLIES];
    size_t n_jobs;
    struct dps_readings *latest;
    int rc;
    struct dps_error err;
};

/* A connection's state is the readings of its last reply, and a call's state is its job. */
static struct dps_readings *readings_of(const struct dps_counts_service *service,
                                        const struct dps_connection *connection)
{
    return connection->states[service->base.index];
}

static void keep_readings(const struct dps_counts_service *service,
                          struct dps_connection *connection, struct dps_readings *readings)
{
    dps_readings_unref(readings_of(service, connection));
    connection->states[service->base.index] = dps_readings_ref(readings);
}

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
    const struct dps_frame *frame;
    service->rc =
        service->read_doca(service->context, &frame, &service->err) ?: make_replies(service, frame);
    service->is_done = true;
    dps_grpc_service_wake(&service->base);
    return NULL;
}

static void deliver(struct dps_counts_service *service, struct dps_grpc_call *call)
{
    struct dps_connection *connection = call->connection;
    struct dps_reply *reply = ((struct dps_counts_job *)call->state)->reply;
    if (service->rc) {
        dps_call_end(call, DPS_GRPC_UNAVAILABLE, service->err.text);
    } else if (reply->bytes.failed) {
        dps_call_end(call, DPS_GRPC_RESOURCE_EXHAUSTED, "out of memory");
    } else {
        keep_readings(service, connection, service->latest);
        dps_call_send(call, dps_buf_slice(&reply->bytes));
        dps_call_end(call, DPS_GRPC_OK, "");
        dps_link_hold(connection->link, reply);
    }
}

/* Drops the connections that were answered longest ago, which tells that deltas restart. */
static void bound_readings(struct dps_counts_service *service)
{
    for (;;) {
        struct dps_connection *connection, *oldest = NULL;
        size_t n_bytes = 0;
        LIST_FOREACH (connection, &service->base.server->connections, entry) {
            const struct dps_readings *readings = readings_of(service, connection);
            if (!readings || readings == service->latest)
                continue;
            n_bytes += readings->n * sizeof *readings->at / readings->refs;
            oldest = oldest && oldest->idle_ns < connection->idle_ns ? oldest : connection;
        }
        if (n_bytes <= MAX_READINGS_BYTES)
            return;
        dps_link_drop(oldest->link);
        keep_readings(service, oldest, NULL);
    }
}

static void finish_jobs(struct dps_counts_service *service)
{
    DPS_EACH_CALL (call, service->base.server) {
        if (call->service != &service->base)
            continue;
        /* A call whose deadline has passed meanwhile gets no reply, and so keeps its deltas. */
        if (call->state && !call->has_ended)
            deliver(service, call);
        call->state = NULL;
    }
    for (size_t i = 0; i < service->n_jobs; i++) {
        dps_readings_unref(service->jobs[i].before);
        dps_reply_unref(service->jobs[i].reply);
    }
    service->n_jobs = 0;
    bound_readings(service);
}

/* A connection's calls take turns.  Deltas need that, and its link holds only one reply. */
static struct dps_grpc_call *next_of(const struct dps_counts_service *service,
                                     const struct dps_connection *connection)
{
    struct dps_grpc_call *call, *next = NULL;
    TAILQ_FOREACH (call, &connection->calls, entry) {
        if (!call->is_asked || call->service != &service->base)
            continue;
        if (call->state || call->has_ended)
            return NULL;
        next = next ?: call;
    }
    return next;
}

/* The call that has waited for longest, of those whose turn it is. */
static struct dps_grpc_call *most_overdue(const struct dps_counts_service *service)
{
    struct dps_grpc_call *oldest = NULL;
    const struct dps_connection *connection;
    LIST_FOREACH (connection, &service->base.server->connections, entry) {
        struct dps_grpc_call *call = next_of(service, connection);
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
    job->before = dps_readings_ref(readings_of(service, first->connection));
    const struct dps_connection *connection;
    LIST_FOREACH (connection, &service->base.server->connections, entry) {
        struct dps_grpc_call *call = next_of(service, connection);
        if (call && readings_of(service, connection) == job->before)
            call->state = job;
    }
}

static void woken(struct dps_grpc_service *base)
{
    struct dps_counts_service *service = (struct dps_counts_service *)base;
    if (service->is_done) {
        pthread_join(service->thread, NULL);
        service->is_done = false;
        service->is_busy = false;
        finish_jobs(service);
    }
    if (service->is_busy)
        return;
    for (struct dps_grpc_call *call;
         service->n_jobs < MAX_REPLIES && (call = most_overdue(service));)
        add_job(service, call);
    if (!service->n_jobs)
        return;
    int rc = dps_thread_start(&service->thread, "dps-counts", work, service, &service->err);
    service->is_busy = !rc;
    if (rc) {
        service->rc = rc;
        finish_jobs(service);
    }
}

static void asked(struct dps_grpc_call *call)
{
    if (call->service->is_unavailable)
        dps_call_end(call, DPS_GRPC_FAILED_PRECONDITION, "doca is not among this server's sources");
    else
        dps_grpc_service_wake(call->service);
}

static void gone(struct dps_grpc_call *call)
{
    if (call->unsent.at)
        dps_link_hold(call->connection->link, NULL);
    dps_grpc_service_wake(call->service);
}

static void disconnected(void *readings)
{
    dps_readings_unref(readings);
}

static void close_service(struct dps_grpc_service *base)
{
    struct dps_counts_service *service = (struct dps_counts_service *)base;
    if (service->is_busy)
        pthread_join(service->thread, NULL);
    finish_jobs(service);
    dps_readings_unref(service->latest);
}

bool dps_counts_service_add(struct dps_server *server, dps_read_doca_fn *read_doca, void *context)
{
    static const struct dps_grpc_service_class class = {
        .name = DPS_SERVICE_COUNTS,
        .methods = { { DPS_PATH_COUNTS, .asked = asked, .gone = gone } },
        .woken = woken,
        .disconnected = disconnected,
        .close = close_service,
    };
    struct dps_counts_service *service = dps_server_add(server, &class, sizeof *service);
    if (!service)
        return false;
    service->base.is_unavailable = !read_doca;
    service->read_doca = read_doca;
    service->context = context;
    return true;
}
