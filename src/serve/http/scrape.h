/* Answers /metrics.  Clients that ask between the same two samples share one rendering. */
#pragma once

#include <stdatomic.h>

#include "export/prometheus/prometheus.h"
#include "net/listener.h"
#include "serve/http/scrapers.h"

/* The latest page for the clients of one clearance. */
struct dps_rendering {
    atomic_bool has_news; /* Since the page was rendered. */
    struct dps_reply *page, *packed;
    int64_t rendered_ns, cost_ns;
    uint64_t page_serial;
};

/* Set 'prometheus', 'identify' and 'context', and leave the rest zero. */
struct dps_scrapes {
    struct dps_prometheus *prometheus;
    dps_identify_fn *identify; /* NULL if every client may see all. */
    void *context;
    struct dps_rendering renderings[DPS_N_CLEARANCES];
    dps_scrapers scrapers;
};

/* The listener's 'server' is a struct dps_scrapes. */
extern const struct dps_protocol dps_scrape_protocol;

/* Takes a frame, on any of the sampler's threads.  Never waits for a scrape. */
void dps_scrapes_add(struct dps_scrapes *scrapes, const struct dps_frame *frame);

void dps_scrapes_free(struct dps_scrapes *scrapes);
