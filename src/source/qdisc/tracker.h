/* The qdiscs of one network namespace.  It starts and ends their series as they come and go. */
#pragma once

#include "base/map.h"
#include "source/common/tc_channel.h"
#include "source/qdisc/message.h"

struct dps_qdisc;

struct dps_qdisc_tracker {
    struct dps_tc_channel channel;
    const dps_names *patterns;

    DPS_MAP(struct dps_qdisc) qdiscs; /* By their struct dps_qdisc_id. */
    bool out_of_memory;
};

/* Sets the rows of the sample's blocks, and adds the changes to its events. */
int dps_qdisc_tracker_read(struct dps_qdisc_tracker *tracker, struct dps_error *err);

/* Ends all series, and lets go of the namespace.  'state' is a struct dps_qdisc_tracker. */
void dps_qdisc_tracker_close(void *state);
