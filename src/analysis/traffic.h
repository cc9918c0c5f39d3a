/* Counts the packets that a host handled, each once.
 *
 * Links that pass packets to each other form a group: the ends of a veth pair, a bridge or a bond
 * and its ports.  A packet counts where it enters its group.  Nothing tells whether two groups saw
 * the same packets, as they do in a router or below a VLAN, so only the busiest counts. */
#pragma once

#include "base/intern.h"
#include "base/names.h"
#include "series/timeline.h"
#include "series/watch.h"

struct dps_traffic_node;
struct dps_traffic_link;

/* All zeros is a fresh one.  It must not move once it has been started. */
struct dps_traffic {
    /* After dps_traffic_finish(). */
    double packets;
    double others;        /* Of the busiest group that was left out. */
    struct dps_buf where; /* "eth0 rx+tx" */
    DPS_ARRAY(const struct dps_line *) lines;

    struct dps_watcher *watcher;
    struct dps_timeline *timeline;
    dps_names patterns;
    struct dps_intern keys;
    DPS_ARRAY(struct dps_traffic_node) nodes; /* By those. */
    DPS_ARRAY(struct dps_traffic_link) links; /* That have ended, and had packets. */
    struct dps_buf text;
};

/* 'choice' is NULL, or a list of shell patterns for NAME or NETNS/NAME, each of which may end in
 * ":rx" or ":tx".  Then all that match count, and no others. */
void dps_traffic_start(struct dps_traffic *traffic, const char *choice, struct dps_watcher *watcher,
                       struct dps_timeline *timeline);

/* After the watcher has finished.  Fails if a pattern has matched no interface. */
int dps_traffic_finish(struct dps_traffic *traffic, struct dps_error *err);
void dps_traffic_free(struct dps_traffic *traffic);

double dps_traffic_between(const struct dps_traffic *traffic, dps_line_measure *measure,
                           int64_t from_ns, int64_t to_ns);
