/* Counts the table misses of a bridge that went to a controller, and so were not lost.
 *
 * The switch's own count is too high.  It takes any client of OpenFlow 1.2 or older for a
 * controller, such as a passing ovs-ofctl, and a datapath flow from that moment stays in the count
 * for as long as it lives. */
#pragma once

#include "ovs/client/openflow.h"
#include "ovs/client/vswitchd.h"

/* All zeros is a bridge that has had no miss. */
struct dps_ovs_controller_misses {
    uint64_t packets;
    uint64_t credited; /* The switch's count at the latest reading. */
    bool had_client;   /* Whether another was connected then. */
};

/* Leaves out what the switch has counted between two readings at which no client but 'of' was
 * connected.  With 'is_first' nothing is known of the past, and the switch's count is taken. */
int dps_ovs_controller_misses_read(struct dps_ovs_controller_misses *misses,
                                   struct dps_vswitchd *vswitchd, struct dps_openflow *of,
                                   bool is_first, struct dps_error *err);
