/* Takes apart the event of a followed packet, whose fields metric/follow.h lists. */
#pragma once

#include "metric/event.h"
#include "metric/follow.h"

struct dps_packet_hop {
    const char *netns, *interface;
    int64_t time_ns; /* Since the packet's first sighting; -1 if that was not measured. */
};

/* Its texts point into the event. */
struct dps_followed_packet {
    const char *path, *protocol, *end, *reason, *socket;
    struct dps_packet_hop hops[DPS_FOLLOW_MAX_HOPS];
    size_t n_hops;
    int64_t end_ns; /* As a hop's time. */
};

/* False for an event of another type, or one without a path.  Times that were measured never fall
 * from one hop to the next, and can be added to the event's without overflow. */
bool dps_followed_packet_of(const struct dps_event *event, struct dps_followed_packet *packet);
