#include "serve/http/scrapers.h"

#include <stdio.h>

#include "export/prometheus/prometheus.h"

/* A scraper is given up when it has missed two scrapes and this much more. */
#define GRACE_NS (5 * DPS_SECOND)

/* A slow scraper delays the alerts of the others, so they wait no longer than Prometheus itself
 * takes a series for current. */
#define LONGEST_WAIT_NS (300 * DPS_SECOND)

/* Prometheus' own default, for one that has scraped once and keeps its connection. */
#define DEFAULT_INTERVAL_NS (60 * DPS_SECOND)

static bool is_known(const struct dps_scraper *scraper, int64_t now_ns)
{
    return now_ns - scraper->last_ns <= DPS_LONGEST_SCRAPE_INTERVAL_NS;
}

/* A client that has asked once and hung up is taken for a person with curl. */
static bool is_awaited(const struct dps_scraper *scraper, int64_t now_ns)
{
    int64_t interval_ns = scraper->interval_ns ?: scraper->connection ? DEFAULT_INTERVAL_NS : 0;
    return interval_ns &&
           now_ns - scraper->last_ns <= DPS_MIN(2 * interval_ns + GRACE_NS, LONGEST_WAIT_NS);
}

/* A new connection goes on from the closed one of its host that was used last. */
static struct dps_scraper *find(dps_scrapers *scrapers, const struct dps_scrape *scrape)
{
    struct dps_scraper *closed = NULL;
    DPS_EACH (scraper, scrapers) {
        if (!is_known(scraper, scrape->time_ns))
            continue;
        if (scraper->connection == scrape->connection)
            return scraper;
        if (!scraper->connection && !strcmp(scraper->host, scrape->host) &&
            (!closed || scraper->last_ns > closed->last_ns))
            closed = scraper;
    }
    return closed;
}

uint64_t dps_scrapers_oldest_page(dps_scrapers *scrapers, const struct dps_scrape *scrape)
{
    const struct dps_scraper *asking = find(scrapers, scrape);
    uint64_t oldest = UINT64_MAX;
    DPS_EACH (scraper, scrapers) {
        if (scraper == asking || is_awaited(scraper, scrape->time_ns))
            oldest = DPS_MIN(oldest, scraper->sure_serial);
    }
    return oldest;
}

/* When the list is full, a new scraper replaces the one that has been silent for longest. */
static struct dps_scraper *add(dps_scrapers *scrapers, const char *host)
{
    if (scrapers->n < DPS_COUNT(scrapers->at))
        scrapers->n++;
    struct dps_scraper *oldest = scrapers->at;
    DPS_EACH (scraper, scrapers)
        oldest = scraper->last_ns < oldest->last_ns ? scraper : oldest;
    *oldest = (struct dps_scraper){ 0 };
    snprintf(oldest->host, sizeof oldest->host, "%s", host);
    return oldest;
}

void dps_scrapers_note(dps_scrapers *scrapers, const struct dps_scrape *scrape, uint64_t serial)
{
    struct dps_scraper *scraper = find(scrapers, scrape);
    /* Two scrapers that connect anew each time from one address, as through a proxy, look like one
     * whose scrapes come at uneven intervals.  Both have had only the page before. */
    bool may_be_two = scraper && !scraper->connection;
    if (scraper)
        scraper->interval_ns =
            DPS_MAX(scrape->time_ns - scraper->last_ns, scraper->interval_ns / 2);
    else
        scraper = add(scrapers, scrape->host);
    scraper->sure_serial = may_be_two ? scraper->serial : serial;
    scraper->serial = serial;
    scraper->connection = scrape->connection;
    scraper->last_ns = scrape->time_ns;
}

void dps_scrapers_disconnect(dps_scrapers *scrapers, const void *connection)
{
    DPS_EACH (scraper, scrapers) {
        if (scraper->connection == connection)
            scraper->connection = NULL;
    }
}
