/* Joins the host's sources to the listeners, and runs their loop. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "net/grpc/server.h"
#include "serve/http/scrape.h"
#include "serve/module.h"

struct serve {
    const struct dps_serve_opts *opts;
    struct event_base *base;
    struct dps_tls tls;
    struct dps_listener grpc_listener, metrics_listener;
    struct dps_server *grpc;
    struct dps_scrapes scrapes;

    /* While the sampler runs for the scrapes, watchers get its frames through this. */
    struct dps_served_host shared;
    pthread_mutex_t lock; /* The sampler's threads use what follows. */
    dps_sink_fn *watchers;
    void *watchers_context;
    bool is_within_tick, has_joined;
};

static void take_frame(void *arg, const struct dps_frame *frame)
{
    struct serve *serve = arg;
    dps_scrapes_add(&serve->scrapes, frame);
    serve->opts->tell_warnings(frame);

    pthread_mutex_lock(&serve->lock);
    /* A recording starts with a whole tick. */
    serve->has_joined = serve->watchers && (serve->has_joined || !serve->is_within_tick);
    if (serve->has_joined)
        serve->watchers(serve->watchers_context, frame);
    if (frame->period_ns && !(frame->flags & DPS_FRAME_SLOW))
        serve->is_within_tick = !(frame->flags & DPS_FRAME_ENDS_TICK);
    pthread_mutex_unlock(&serve->lock);
}

static int join_watchers(void *arg, dps_sink_fn *sink, void *sink_context, struct dps_error *err)
{
    struct serve *serve = arg;
    pthread_mutex_lock(&serve->lock);
    serve->watchers = sink;
    serve->watchers_context = sink_context;
    serve->has_joined = false;
    pthread_mutex_unlock(&serve->lock);
    return 0;
}

static void part_watchers(void *serve)
{
    join_watchers(serve, NULL, NULL, NULL);
}

static int read_doca(void *arg, const struct dps_frame **framep, struct dps_error *err)
{
    const struct dps_served_host *host = &((struct serve *)arg)->opts->host;
    return host->read_doca(host->context, framep, err);
}

static struct dps_audience identify(void *arg, int socket_fd)
{
    const struct dps_served_host *host = &((struct serve *)arg)->opts->host;
    return host->identify(host->context, socket_fd);
}

static int open_grpc(struct serve *serve, struct dps_error *err)
{
    const struct dps_serve_opts *opts = serve->opts;
    serve->shared = (struct dps_served_host){ opts->host.origin,
                                              serve,
                                              join_watchers,
                                              part_watchers,
                                              opts->host.read_doca ? read_doca : NULL,
                                              opts->host.identify ? identify : NULL };
    serve->grpc = dps_server_new(serve->base, opts->metrics_address ? &serve->shared : &opts->host);
    if (!serve->grpc)
        return dps_no_memory(err);
    serve->grpc_listener = (struct dps_listener){ serve->base, &serve->tls, &dps_grpc_protocol,
                                                  serve->grpc, opts->warn };
    return dps_listener_open(&serve->grpc_listener, opts->grpc_address, DPS_GRPC_PORT, err);
}

static int open_metrics(struct serve *serve, struct dps_error *err)
{
    const struct dps_serve_opts *opts = serve->opts;
    serve->metrics_listener = (struct dps_listener){ serve->base, &serve->tls, &dps_scrape_protocol,
                                                     &serve->scrapes, opts->warn };
    int rc =
        dps_listener_open(&serve->metrics_listener, opts->metrics_address, DPS_METRICS_PORT, err);
    serve->scrapes.identify = opts->host.identify;
    serve->scrapes.context = opts->host.context;
    rc = rc ?: dps_prometheus_new(opts->max_series, &serve->scrapes.prometheus, err);
    return rc ?: opts->host.start(opts->host.context, take_frame, serve, err);
}

static void on_end(int fd, short what, void *base)
{
    event_base_loopbreak(base);
}

static int run(struct serve *serve, struct dps_error *err)
{
    const struct dps_serve_opts *opts = serve->opts;
    struct event_base *base = serve->base;
    struct event *ends[] = { evsignal_new(base, SIGINT, on_end, base),
                             evsignal_new(base, SIGTERM, on_end, base),
                             event_new(base, STDIN_FILENO, EV_READ, on_end, base) };
    bool ok = true;
    for (size_t i = 0; i < DPS_COUNT(ends) - !opts->ends_with_stdin; i++)
        ok = ok && ends[i] && !event_add(ends[i], NULL);
    if (ok)
        opts->listening(opts->host.context, opts->grpc_address ? &serve->grpc_listener.bound : NULL,
                        opts->metrics_address ? &serve->metrics_listener.bound : NULL);
    ok = ok && event_base_dispatch(base) >= 0;
    for (size_t i = 0; i < DPS_COUNT(ends); i++) {
        if (ends[i])
            event_free(ends[i]);
    }
    return ok ? 0 : dps_reject(err, -EIO, "cannot wait for clients");
}

int dps_serve(const struct dps_serve_opts *opts, struct dps_error *err)
{
    struct serve serve = { opts, event_base_new(), .lock = PTHREAD_MUTEX_INITIALIZER };
    if (!serve.base)
        return dps_no_memory(err);
    /* Whoever reads our messages may leave. */
    signal(SIGPIPE, SIG_IGN);
    int rc = opts->tls.cert ? dps_tls_open(&serve.tls, &opts->tls, true, err) : 0;
    if (!rc && opts->grpc_address)
        rc = open_grpc(&serve, err);
    if (!rc && opts->metrics_address)
        rc = open_metrics(&serve, err);
    rc = rc ?: run(&serve, err);

    dps_listener_close(&serve.grpc_listener);
    dps_listener_close(&serve.metrics_listener);
    dps_server_free(serve.grpc);
    if (serve.scrapes.prometheus)
        opts->host.stop(opts->host.context);
    dps_scrapes_free(&serve.scrapes);
    dps_tls_close(&serve.tls);
    event_base_free(serve.base);
    return rc;
}
