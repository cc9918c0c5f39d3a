/* Where the packets of each flow were seen to be delivered.
 *
 * TCP merges packets in a socket's backlog, and frees them without a tracepoint.  A packet that has
 * come in, and was neither dropped nor sent on, has gone where others of its flow were seen to go.
 */
#pragma once

#include "source/follow/journey.h"

#define DPS_DELIVERY_BITS 12
#define DPS_DELIVERY_WAYS 8

/* All zeros is empty.  Each bucket has its latest flow first, and forgets its oldest. */
struct dps_deliveries {
    struct dps_delivery {
        uint64_t key;
        const struct dps_follow_device *device;
        struct dps_packet_flow flow;
        uint32_t socket_inode;
    } at[1 << DPS_DELIVERY_BITS][DPS_DELIVERY_WAYS];
};

/* Takes a journey that has just reached its socket. */
void dps_deliveries_note(struct dps_deliveries *deliveries, const struct dps_journey *journey);

/* Returns whether others of its flow were delivered from where it was last seen.  If so, it gives
 * the journey the interface and the headers with which those arrived, and their socket. */
bool dps_deliveries_apply(const struct dps_deliveries *deliveries, struct dps_journey *journey);
