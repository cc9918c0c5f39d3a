/* Joins the host's sources to the listeners, and runs their loop. */
#include <signal.h>
#include <unistd.h>

#include "compat/counter_spy/service.h"
#include "serve/grpc/health_service.h"
#include "serve/grpc/watch.h"
#include "serve/http/scrape.h"
#include "serve/module.h"

struct serve {
    const struct dps_serve_opts *opts;
    struct event_base *base;
    struct dps_tls tls;
    struct dps_listener grpc_listener, metrics_listener;
    struct dps_server grpc;
    struct dps_watch_service *watch; /* NULL without gRPC. */
    struct dps_scrapes scrapes;
};

/* With metrics the sampler runs all the time, and watchers get the frames of the scrapes. */
static void take_frame(void *arg, const struct dps_frame *frame)
{
    struct serve *serve = arg;
    dps_scrapes_add(&serve->scrapes, frame);
    serve->opts->tell_warnings(frame);
    if (serve->watch)
        dps_watch_take_frame(serve->watch, frame);
}

static int open_grpc(struct serve *serve, struct dps_error *err)
{
    const struct dps_serve_opts *opts = serve->opts;
    serve->grpc.base = serve->base;
    serve->watch = dps_watch_service_add(&serve->grpc, &opts->host, !opts->metrics_address);
    if (!serve->watch || !dps_health_service_add(&serve->grpc) ||
        !dps_counts_service_add(&serve->grpc, opts->host.read_doca, opts->host.context))
        return dps_no_memory(err);
    serve->grpc_listener = (struct dps_listener){ .base = serve->base,
                                                  .tls = &serve->tls,
                                                  .protocol = &dps_grpc_protocol,
                                                  .server = &serve->grpc,
                                                  .warn = opts->warn };
    return dps_listener_open(&serve->grpc_listener, opts->grpc_address, DPS_GRPC_PORT, err);
}

static int open_metrics(struct serve *serve, struct dps_error *err)
{
    const struct dps_serve_opts *opts = serve->opts;
    serve->metrics_listener = (struct dps_listener){ .base = serve->base,
                                                     .tls = &serve->tls,
                                                     .protocol = &dps_scrape_protocol,
                                                     .server = &serve->scrapes,
                                                     .warn = opts->warn };
    int rc =
        dps_listener_open(&serve->metrics_listener, opts->metrics_address, DPS_METRICS_PORT, err);
    serve->scrapes.identify = opts->host.identify;
    serve->scrapes.context = opts->host.context;
    rc = rc ?: dps_prometheus_new(opts->max_series, &serve->scrapes.prometheus, err);
    if (!rc && opts->shows_addresses)
        dps_prometheus_show_addresses(serve->scrapes.prometheus);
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
    struct serve serve = { .opts = opts, .base = event_base_new() };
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
    if (serve.scrapes.prometheus)
        opts->host.stop(opts->host.context);
    dps_server_close(&serve.grpc);
    dps_scrapes_free(&serve.scrapes);
    dps_tls_close(&serve.tls);
    event_base_free(serve.base);
    return rc;
}
