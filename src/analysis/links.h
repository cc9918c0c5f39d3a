/* What kind of link each interface is, and which driver it has: that decides what its counters
 * mean.  This analysis finds nothing itself; others ask its state, a dps_link_catalog. */
#pragma once

#include "analysis/analysis.h"
#include "metric/driver_counters.h"

struct dps_root_qdisc;

struct dps_link_facts {
    const struct dps_known_driver *driver; /* NULL if it is none that we know. */
    bool is_driver_named;                  /* If not, 'driver' is a guess from its counters. */
    bool hides_full_ring;                  /* Its rx_dropped may include a full ring's packets. */
    bool has_ring_counter;                 /* The stream has the driver's count of a full ring. */

    bool is_pair; /* It hands its packets to a peer, and both count what fails on the way. */

    /* Its kind, if it sends through another link and counts that one's qdisc drops as its own; else
     * NULL.  The string is static. */
    const char *stacked_kind;

    struct dps_root_qdisc *roots; /* Its root qdiscs, newest first: several if one was replaced. */
};

struct dps_link_catalog {
    struct dps_analyzer *analyzer;
    bool has_driver_counters, has_xdp_counter; /* Of any link. */

    DPS_MAP(struct dps_link_facts) facts;
    struct dps_intern stacked_names;
};

static inline struct dps_link_catalog *dps_links_of(const struct dps_analyzer *analyzer)
{
    return dps_analysis_state(analyzer, &dps_links_analysis);
}

/* What is known of the link that a row of the nic or qdisc source belongs to; perhaps all zeros. */
struct dps_link_facts dps_link_facts_of(struct dps_link_catalog *catalog,
                                        const struct dps_watched *row);

/* Whether the link of that name is stacked, for sources that know no more of a link than that. */
bool dps_link_is_stacked(const struct dps_link_catalog *catalog, const char *name);

/* Whether a row of the qdisc source is directly below a root that only sums up its children. */
bool dps_link_root_only_sums(struct dps_link_catalog *catalog, const struct dps_watched *qdisc);

/* What a row of nic.driver_count means, or NULL. */
const struct dps_driver_counter *dps_link_counter_of(struct dps_link_catalog *catalog,
                                                     const struct dps_watched *row);
