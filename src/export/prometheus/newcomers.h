/* Gives each new series a start that every scraper sees.  Prometheus computes increases between the
 * values that it has scraped, so what a series has counted before its first scrape would be lost.
 *
 * A row that is new on the page therefore keeps showing its first counts, which are zeros if it has
 * a birth, until all scrapers have had them.  If it ends meanwhile, it stays until they have had
 * its last counts too.  All scrapers get the same page, so none can see a counter go back. */
#pragma once

#include "export/prometheus/series_limit.h"

/* A scraper that is silent for longer is forgotten, and so is what was kept for it. */
#define DPS_LONGEST_SCRAPE_INTERVAL_NS (900 * DPS_SECOND)

/* The new rows of one table.  All zeros is empty. */
struct dps_newcomers {
    DPS_ARRAY(struct dps_newcomer *) all;
    uint64_t next_id; /* Rows from this one on are new to the table. */
};

/* What is known when a table has a new block. */
struct dps_admission {
    const struct dps_block *block;
    struct dps_series_limit *limit;
    struct dps_snapshot *snapshot;     /* What the series limit has made of the block. */
    const struct dps_snapshot *before; /* The table's snapshot before, or NULL. */
    uint64_t settled;                  /* As for dps_prometheus_settle(); 0 before any scrape. */
};

/* Makes the snapshot show each new row's first counts until all scrapers have had them.  If the
 * limit leaves room, it also adds the new rows that have ended already, and then the rows that the
 * block expects but does not have yet, at zero.  False if memory ran out. */
bool dps_newcomers_admit(struct dps_newcomers *newcomers, const struct dps_admission *admission);

void dps_newcomers_free(struct dps_newcomers *newcomers);
