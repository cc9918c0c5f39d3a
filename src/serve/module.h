/* What the module "grpc" offers: the servers of `serve`, and the client of `top -r` and
 * `record -r`. */
#pragma once

#include "base/address.h"
#include "base/module.h"
#include "serve/grpc/rpc.h"

/* Prometheus' exporters have used up 9100 to 9999, and go on from there. */
#define DPS_METRICS_PORT "19377"

struct dps_serve_opts {
    const char *grpc_address, *metrics_address; /* Either may be NULL. */
    struct dps_tls_files tls;                   /* Without 'cert' there is no TLS. */
    size_t max_series;
    bool shows_addresses; /* To Prometheus. */
    bool ends_with_stdin;

    /* With metrics the host is sampled all the time, and otherwise while someone is watching. */
    struct dps_served_host host;

    /* Called once, with the host's context and the addresses that it has got, or NULL. */
    void (*listening)(void *context, const struct dps_endpoint *grpc,
                      const struct dps_endpoint *metrics);
    void (*warn)(const char *message);
    void (*tell_warnings)(const struct dps_frame *frame); /* A scrape has no place for them. */
};

/* Returns after SIGINT or SIGTERM. */
int dps_serve(const struct dps_serve_opts *opts, struct dps_error *err);

struct dps_serve_module {
    struct dps_module head;
    int (*serve)(const struct dps_serve_opts *opts, struct dps_error *err);
    struct dps_remote_class remote;
};
