/* Puts sightings together into journeys, and keeps those until nothing more can come of them. */
#pragma once

#include "source/follow/buffers.h"
#include "source/follow/deliveries.h"
#include "source/follow/readers.h"

struct dps_follow_packets {
    /* The caller sets these.  The rest starts as zeros, and 'buffers' is the caller's to set up. */
    const struct dps_follow_names *names;
    struct dps_follow_readers *readers;
    int64_t start_ns;
    void (*finish)(void *context, const struct dps_journey *journey);

    /* Is to look whether the buffer waits in a socket: see dps_follow_program_inspect(). */
    void (*inspect)(void *context, uint32_t slot, uint32_t id, uint16_t port);
    void *context;

    uint64_t n_under_way; /* Packets that were first seen halfway, just after the start. */

    uint64_t n_sampled_out; /* Packets that the kernel took on, and that were left out here. */
    uint64_t n_no_room;     /* Copies and segments that found no room here. */

    int64_t latest_ns; /* Of the last sighting that was added. */

    struct dps_followed_buffers buffers;
    struct dps_deliveries deliveries;
};

/* 'sighting' is whole: what its record lacked is zero.  'has_layers' says whether it had those. */
void dps_follow_packets_add(struct dps_follow_packets *packets, const struct dps_sighting *sighting,
                            bool has_layers);

/* Finishes the journeys that are over.  All sightings up to 'now_ns' must have been added.  Returns
 * how many packets are still on their way to an end. */
size_t dps_follow_packets_expire(struct dps_follow_packets *packets, int64_t now_ns);

/* At the end of a run: inspects all that may wait in a socket, and then finishes all. */
void dps_follow_packets_inspect_all(struct dps_follow_packets *packets);
void dps_follow_packets_finish_all(struct dps_follow_packets *packets);
