/* Takes the input as what a client sends to either listener of serve, in pieces of as many bytes
 * as the first says.  The host is a stand-in without values. */
#include <unistd.h>

#include "compat/counter_spy/service.h"
#include "fuzz.h"
#include "metric/doca.h"
#include "serve/grpc/health_service.h"
#include "serve/grpc/watch.h"
#include "serve/http/scrape.h"

static int start(void *context, dps_sink_fn *sink, void *sink_context, struct dps_error *err)
{
    REQUIRE(!(*(int *)context)++);
    sink(sink_context, &(struct dps_frame){ "standin", DPS_FRAME_ENDS_TICK, 1, DPS_SECOND });
    return 0;
}

static void stop(void *context)
{
    REQUIRE(!--*(int *)context);
}

static int read_doca(void *context, const struct dps_frame **framep, struct dps_error *err)
{
    static struct dps_block empty;
    static struct dps_block *const blocks[DPS_N_DOCA_TABLES] = { &empty, &empty, &empty };
    static const struct dps_frame frame = { .blocks = blocks, .n_blocks = DPS_N_DOCA_TABLES };
    *framep = &frame;
    return 0;
}

static void converse(struct dps_listener *listener, struct dps_slice rest, size_t piece_bytes)
{
    int fds[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
    TAILQ_INIT(&listener->links);
    dps_link_open(listener, fds[1]);
    for (; rest.len && listener->n_links; rest = dps_slice_skip(rest, piece_bytes)) {
        send(fds[0], rest.at, DPS_MIN(rest.len, piece_bytes), MSG_NOSIGNAL);
        event_base_loop(listener->base, EVLOOP_NONBLOCK);
        for (char reply[4096]; read(fds[0], reply, sizeof reply) > 0;)
            ;
    }
    close(fds[0]);
    while (listener->n_links)
        event_base_loop(listener->base, EVLOOP_ONCE);
    REQUIRE(!listener->held_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    int n_started = 0;
    const struct dps_origin origin = { "", "", "", "", DPS_SECOND };
    const struct dps_served_host host = { &origin, &n_started, start, stop, read_doca };
    const struct dps_tls no_tls = { 0 };
    struct dps_slice input = { (const char *)data + 1, size - 1 };
    struct event_base *base = event_base_new();

    struct dps_server server = { .base = base };
    REQUIRE(dps_watch_service_add(&server, &host, true) && dps_health_service_add(&server) &&
            dps_counts_service_add(&server, read_doca, NULL));
    converse(&(struct dps_listener){ base, &no_tls, &dps_grpc_protocol, &server }, input,
             *data + 1U);
    dps_server_close(&server);
    REQUIRE(!n_started);

    struct dps_error err;
    struct dps_scrapes scrapes = { 0 };
    REQUIRE(!dps_prometheus_new(1, &scrapes.prometheus, &err));
    converse(&(struct dps_listener){ base, &no_tls, &dps_scrape_protocol, &scrapes }, input,
             *data + 1U);
    dps_scrapes_free(&scrapes);
    event_base_free(base);
    return 0;
}
