/* Keeps track of who scrapes /metrics, and of which page each has had, since new series wait for
 * them all (export/prometheus/newcomers.h).  A scraper is a connection, or else an address from
 * which one connection follows another. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DPS_MAX_SCRAPERS 64
#define DPS_SCRAPER_HOST_BYTES 64

struct dps_scraper {
    char host[DPS_SCRAPER_HOST_BYTES];
    const void *connection; /* NULL once that is closed. */
    int64_t last_ns;        /* When it last scraped. */
    int64_t interval_ns;    /* 0 until it has scraped twice. */

    /* The serials of its latest page, and of the latest that it is sure to have had. */
    uint64_t serial, sure_serial;
};

/* All zeros is an empty list. */
typedef struct {
    struct dps_scraper at[DPS_MAX_SCRAPERS];
    size_t n;
} dps_scrapers;

/* One request for the page.  'connection' only tells connections apart. */
struct dps_scrape {
    const void *connection;
    const char *host;
    int64_t time_ns;
};

/* Before answering: the serial of the oldest page that a scraper has last had, or UINT64_MAX if
 * none is known.  Others than the one that asks count only while they keep to their interval. */
uint64_t dps_scrapers_oldest_page(dps_scrapers *scrapers, const struct dps_scrape *scrape);

/* After answering with the page that has 'serial'. */
void dps_scrapers_note(dps_scrapers *scrapers, const struct dps_scrape *scrape, uint64_t serial);

void dps_scrapers_disconnect(dps_scrapers *scrapers, const void *connection);
