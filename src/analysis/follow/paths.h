/* The paths of followed packets, as the tables of metric/follow.h tell them.
 *
 * Texts are never NULL, come from outside, and are empty where they are unknown. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/follow/tallies.h"
#include "metric/followed.h"

struct dps_path_latency {
    /* Its count is 0 if nothing was timed.  Its buckets rise and none is empty.  It has no row. */
    struct dps_histogram histogram;
    double mean_ns, p50_ns, p90_ns, p99_ns; /* NaN if nothing was timed. */
};

struct dps_path_rewrite {
    const char *what, *from, *to;
    uint64_t packets;
};

/* What lies between one hop and the next, or between the last hop and the end. */
struct dps_path_leg {
    struct dps_path_latency latency;
    DPS_ARRAY(struct dps_path_rewrite) rewrites; /* Like ones together, most packets first. */
};

/* A hop whose row the recording lacks has the namespace "?". */
struct dps_path_hop {
    struct dps_follow_place place;
    const char *direction, *kind, *port_of, *qdisc, *via;
    uint64_t queued_ns;      /* The part of the latency's sum that was spent in the qdisc. */
    struct dps_path_leg leg; /* From the hop before to this one. */
};

struct dps_path {
    const char *id; /* The label "path", which the events of its packets have too. */
    const char *protocol;
    uint64_t packets, segments, bytes, unread;
    DPS_ARRAY(struct dps_path_hop) hops;     /* At most DPS_FOLLOW_MAX_HOPS. */
    DPS_ARRAY(struct dps_follow_flow) flows; /* Most packets first, and the others last. */
    DPS_ARRAY(struct dps_follow_reader) readers;
    struct dps_follow_end end;
    struct dps_path_leg last_leg; /* Its latency is the wait until a process read the packets. */
};

struct dps_paths {
    DPS_ARRAY(struct dps_path) list;      /* Those that packets took, most packets first. */
    DPS_ARRAY(const char *) filters;      /* The runs of one recording may have different ones. */
    uint64_t totals[DPS_N_FOLLOW_TOTALS]; /* By DPS_FOLLOW_FOLLOWED and the rest. */
    uint64_t known_totals;                /* A bit for each that was measured. */
    uint64_t packets;                     /* Of all paths in the list. */
    struct dps_intern names;              /* Owns the names of namespaces. */
};

/* After dps_analyzer_finish(), and as long as the analyzer.  NULL if the stream followed nothing.
 */
const struct dps_paths *dps_paths_of(const struct dps_analyzer *analyzer);

/* For the analysis.  The paths borrow from the tallies.  False if memory ran out. */
bool dps_paths_build(struct dps_paths *paths, const struct dps_follow_tallies *tallies,
                     const struct dps_analyzer *analyzer);
void dps_paths_free(struct dps_paths *paths);

/* Whether packets matched but were left out, because they came too fast. */
static inline bool dps_paths_are_sampled(const struct dps_paths *paths)
{
    return paths->totals[DPS_FOLLOW_SAMPLED_OUT];
}

/* The leg that leads to hop 'i', or to the end if that is the number of hops. */
static inline const struct dps_path_leg *dps_path_leg(const struct dps_path *path, size_t i)
{
    return i < path->hops.n ? &path->hops.at[i].leg : &path->last_leg;
}

/* Whether most of the time that it took to pass the hop was spent in its qdisc. */
static inline bool dps_path_hop_queued(const struct dps_path_hop *hop)
{
    return hop->queued_ns > hop->leg.latency.histogram.sum / 2;
}
