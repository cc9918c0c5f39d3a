/* The qdiscs of one network namespace.  It starts and ends their series as they come and go. */
#pragma once

#include "base/map.h"
#include "source/qdisc/message.h"
#include "source/source.h"

struct dps_qdisc;

/* Set the first three members. */
struct dps_qdisc_tracker {
    const struct dps_netns *netns;
    const dps_names *patterns;
    struct dps_sample *sample;

    struct dps_netlink requests, deletions;
    DPS_MAP(struct dps_qdisc) qdiscs; /* By their struct dps_qdisc_id. */
    bool is_listed;                   /* The last reading was complete. */
    bool out_of_memory;
};

int dps_qdisc_tracker_open(struct dps_qdisc_tracker *tracker, struct dps_error *err);

/* Sets the rows of the sample's first block.  The tracker must be open. */
int dps_qdisc_tracker_read(struct dps_qdisc_tracker *tracker, struct dps_error *err);

/* Ends all series, and lets go of the namespace.  'state' is a struct dps_qdisc_tracker. */
void dps_qdisc_tracker_close(void *state);
