/* What kind of link each interface is, and which driver it has: that decides what its counters
 * mean.
 */
#pragma once

#include "base/intern.h"
#include "metric/driver_counters.h"
#include "series/watch.h"

struct dps_root_qdisc;

struct dps_link_facts {
    const struct dps_known_driver *driver; /* NULL if it is none that we know. */
    bool is_driver_named;                  /* If not, 'driver' is a guess from its counters. */
    bool hides_full_ring;                  /* Its rx_dropped may include a full ring's packets. */
    bool has_ring_counter;                 /* The driver's count of those is in the stream. */

    /* Its kind, if it sends through another link and counts that one's qdisc drops as its own; else
     * NULL.  The string is static. */
    const char *stacked_kind;

    struct dps_root_qdisc *roots; /* The newest first.  A frame has several if one was replaced. */
};

struct dps_link_catalog {
    struct dps_watcher *watcher;
    bool has_driver_counters, has_xdp_counter; /* Of any link. */

    struct dps_intern keys;
    DPS_ARRAY(struct dps_link_facts) facts; /* By those. */
    struct dps_intern stacked_names;
    struct dps_buf key;
};

/* Call this before the analyses that ask it order their watches, so that it hears of rows first. */
void dps_link_catalog_start(struct dps_link_catalog *catalog, struct dps_watcher *watcher);
void dps_link_catalog_free(struct dps_link_catalog *catalog);

/* Of the link that a row of the nic or qdisc source belongs to.  All zeros if nothing is known. */
struct dps_link_facts dps_link_facts_of(struct dps_link_catalog *catalog,
                                        const struct dps_watched *row);

/* Whether the link of that name is stacked, for sources that know no more of a link than that. */
bool dps_link_is_stacked(const struct dps_link_catalog *catalog, const char *name);

/* Whether a row of the qdisc source is directly below a root that only sums up its children. */
bool dps_link_root_only_sums(struct dps_link_catalog *catalog, const struct dps_watched *qdisc);

/* What a row of nic.driver_count means, or NULL. */
const struct dps_driver_counter *dps_link_counter_of(struct dps_link_catalog *catalog,
                                                     const struct dps_watched *row);
