/* getFlowCounts.  A call is answered from a reading that begins after it has come.  All who wait
 * share one, which is made on a thread of its own. */
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/thread.h"
#include "rpc/readings.h"
#include "rpc/server.h"

struct dps_counts_job {
    struct dps_call *call; /* NULL once that is gone.  The other thread does not look at it. */
    struct dps_readings *before;
    struct dps_buf reply;
};

struct dps_counts_service {
    struct dps_server *server;
    struct event *due, *done;
    int done_fd;
    pthread_t thread;
    bool is_busy;

    /* The other thread's, while it runs. */
    DPS_ARRAY(struct dps_counts_job) jobs;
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
        DPS_EACH (job, &service->jobs)
            dps_counts_put_reply(&counts, job->before, &job->reply);
    }
    dps_pipes_free(&counts.pipes);
    return counts.readings ? 0 : dps_no_memory(&service->err);
}

static void *work(void *arg)
{
    struct dps_counts_service *service = arg;
    const struct dps_serve_opts *opts = service->server->opts;
    const struct dps_frame *frame;
    service->rc =
        opts->read_doca(opts->context, &frame, &service->err) ?: make_replies(service, frame);
    eventfd_write(service->done_fd, 1);
    return NULL;
}

static void deliver(struct dps_counts_service *service, struct dps_counts_job *job)
{
    struct dps_call *call = job->call;
    call->job = NULL;
    if (service->rc) {
        dps_call_end(call, DPS_GRPC_UNAVAILABLE, service->err.text);
    } else if (job->reply.failed || evbuffer_add(call->reply, job->reply.data, job->reply.len)) {
        dps_call_end(call, DPS_GRPC_RESOURCE_EXHAUSTED, "out of memory");
    } else {
        dps_readings_unref(call->connection->readings);
        call->connection->readings = dps_readings_ref(service->latest);
        dps_call_end(call, DPS_GRPC_OK, "");
    }
}

static void finish_jobs(struct dps_counts_service *service)
{
    DPS_EACH (job, &service->jobs) {
        if (job->call)
            deliver(service, job);
        dps_readings_unref(job->before);
        dps_buf_free(&job->reply);
    }
    service->jobs.n = 0;
}

/* A connection's calls take turns.  Deltas need that, and it bounds what a slow client holds. */
static struct dps_call *next_of(const struct dps_connection *connection)
{
    struct dps_call *call;
    TAILQ_FOREACH (call, &connection->calls, link) {
        if (call->is_asked && call->method == DPS_METHOD_COUNTS)
            return call->has_ended ? NULL : call;
    }
    return NULL;
}

static void on_due(int fd, short what, void *arg)
{
    struct dps_counts_service *service = arg;
    struct dps_connection *connection;
    if (service->is_busy)
        return;
    bool has_room = dps_array_reserve(&service->jobs, service->server->n_connections);
    LIST_FOREACH (connection, &service->server->connections, link) {
        struct dps_call *call = next_of(connection);
        if (call && !has_room) {
            dps_call_end(call, DPS_GRPC_RESOURCE_EXHAUSTED, "out of memory");
        } else if (call) {
            call->job = &service->jobs.at[service->jobs.n++];
            *call->job = (struct dps_counts_job){ call, dps_readings_ref(connection->readings) };
        }
    }
    struct dps_error err;
    int rc =
        service->jobs.n ? dps_thread_start(&service->thread, "dps-counts", work, service, &err) : 0;
    service->is_busy = service->jobs.n && !rc;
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

void dps_counts_asked(struct dps_call *call)
{
    struct dps_server *server = call->connection->server;
    if (server->opts->read_doca)
        event_active(server->counts->due, 0, 0);
    else
        dps_call_end(call, DPS_GRPC_FAILED_PRECONDITION, "doca is not among this server's sources");
}

void dps_counts_gone(struct dps_call *call)
{
    if (call->job)
        call->job->call = NULL;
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
    dps_array_free(&service->jobs);
    free(service);
}
