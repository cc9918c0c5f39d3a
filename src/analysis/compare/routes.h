/* The paths of followed packets that only one of two runs has.
 *
 * Paths count as the same if they have the same protocol, hops and kind of end.  The label that
 * tells them apart within a run also has qdiscs and sockets, which a new setting or a restart
 * changes while the packets go the same way. */
#pragma once

#include "analysis/analyzer.h"
#include "analysis/follow/paths.h"

/* All zeros is empty.  It must not move after its first frame. */
struct dps_compare_routes {
    struct dps_analyzer analyzer; /* It is only asked for the names of namespaces. */
    struct dps_follow_tallies tallies;

    /* After dps_compare_routes_finish(). */
    struct dps_paths paths;
    struct dps_paths
        own; /* It has only a list, of borrowed paths: those that the other run lacks. */
};

void dps_compare_routes_add(struct dps_compare_routes *routes, const struct dps_frame *frame,
                            int64_t start_ns);

/* False if memory ran out.  Unless both runs followed packets, neither has paths of its own. */
bool dps_compare_routes_finish(struct dps_compare_routes *a, struct dps_compare_routes *b);

/* The name of the namespace with this label, as the paths have it. */
const char *dps_compare_routes_netns(const struct dps_compare_routes *routes, const char *label);

void dps_compare_routes_free(struct dps_compare_routes *routes);
