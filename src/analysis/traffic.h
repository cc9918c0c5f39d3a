/* Counts the packets that a host handled, each once, from the metrics with the roles
 * DPS_METRIC_PACKETS_IN and DPS_METRIC_PACKETS_OUT.
 *
 * Links that pass packets to each other form a group: the ends of a veth pair, a bridge or a bond
 * and its ports.  A packet counts where it enters its group.  Nothing tells whether two groups saw
 * the same packets, as they do in a router or below a VLAN, so only the busiest counts. */
#pragma once

#include "analysis/accumulators.h"
#include "base/names.h"
#include "series/timeline.h"

/* All zeros is a fresh one.  It must not move once it has been started. */
struct dps_traffic {
    /* As of dps_traffic_update(). */
    double packets;
    double others;                              /* Of the busiest group that was left out. */
    struct dps_buf where;                       /* "eth0 rx+tx" */
    DPS_ARRAY(struct dps_traffic_link) counted; /* The links that 'packets' has. */

    struct dps_watcher *watcher;
    struct dps_timeline *timeline;
    dps_names patterns;
    DPS_MAP(struct dps_traffic_node) nodes;
    DPS_MAP(struct dps_traffic_link) links; /* All that were ever chosen. */
    struct dps_buf text;
};

/* 'choice' is NULL, or a list of shell patterns for NAME or NETNS/NAME, each of which may end in
 * ":rx" or ":tx".  Then all that match count, and no others. */
void dps_traffic_start(struct dps_traffic *traffic, const char *choice, struct dps_watcher *watcher,
                       struct dps_timeline *timeline);

/* Chooses the links that count, by the frames so far.  False if memory ran out. */
bool dps_traffic_update(struct dps_traffic *traffic);

/* Fails if a pattern of the choice has matched no interface. */
int dps_traffic_check_choice(const struct dps_traffic *traffic, struct dps_error *err);
void dps_traffic_free(struct dps_traffic *traffic);

double dps_traffic_between(const struct dps_traffic *traffic, dps_line_measure *measure,
                           int64_t from_ns, int64_t to_ns);
