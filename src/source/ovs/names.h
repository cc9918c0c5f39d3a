/* OVN's names for a source that runs on: a snapshot of the databases, taken again on demand. */
#pragma once

#include "ovs/db/ovn_load.h"
#include "source/source.h"

/* All zeros is one without databases.  Its owner frees 'ovn'. */
struct dps_ovs_names {
    struct dps_ovn ovn;
    unsigned generation; /* Counts the snapshots. */
    bool is_outdated;    /* Set it when a new flow has something that the snapshot lacks. */

    struct dps_ovn_places places;
    int64_t resting_until_ns;
};

/* Succeeds without a snapshot if no database was named, and this host has none. */
int dps_ovs_names_open(struct dps_ovs_names *names, const struct dps_source_opts *opts,
                       struct dps_buf *events, struct dps_error *err);

/* Replaces an outdated snapshot, unless the last one has cost too much for that yet.  After a
 * failure the old one stays. */
int dps_ovs_names_refresh(struct dps_ovs_names *names, struct dps_error *err);
