/* What has been seen of one buffer, from the first sighting of its packet on. */
#pragma once

#include "metric/follow.h"
#include "source/follow/names.h"

/* What has happened to a buffer, apart from changes to its headers. */
enum {
    DPS_MARK_SEGMENTED = 1,
    DPS_MARK_MERGED = 2,
    DPS_MARK_COPIED = 4,
    DPS_MARK_UPCALL = 8,
    DPS_MARK_MORE_HOPS = 16,
};

struct dps_journey_step {
    const struct dps_follow_device *device;
    int64_t time_ns;   /* 0 if it was not measured. */
    int64_t queued_ns; /* When an outgoing packet was given to the interface; else 0. */
    uint8_t layers;    /* An index of the journey's. */
    uint8_t marks;     /* What has happened since the step before. */
};

struct dps_journey {
    int64_t start_ns;
    DPS_ARRAY(struct dps_journey_step) steps;
    DPS_ARRAY(struct dps_layers) layers; /* Never empty.  The last are the present ones. */
    uint8_t marks;                       /* What has happened since the last step. */

    /* As of the last sighting. */
    uint32_t len, sequence, data_bytes;
    uint16_t segments;
    uint8_t hook, flags;
    int64_t seen_ns;

    uint8_t
        fate; /* The hook of the sighting that ended it, or 0.  'hook' is then the one before. */
    const struct dps_follow_freeing *freeing;
    const struct dps_follow_device *dropped_at;
    struct dps_socket_reader reader;

    uint16_t n_heirs, n_heirs_left;
    uint16_t n_early_heirs; /* ovs-vswitchd has handed those back before it was freed. */

    bool has_copies;       /* Since its last step. */
    bool is_copy;          /* It has no step of its own yet. */
    bool is_waiting;       /* It was in a socket's queue when that was last looked at. */
    bool awaits_duplicate; /* It has passed netem, whose duplicate may come long after it. */
    bool is_presumed;      /* Only others of its flow were seen to reach the socket. */
    bool is_in_sample;
    bool has_gap;

    uint32_t data_bytes_taken; /* By the heirs that have been seen. */

    /* What GRO has merged into it from buffers that have journeys of their own. */
    uint32_t riding_bytes, riding_segments;
};

/* Takes a sighting in.  Its layers must have been set. */
void dps_journey_add(struct dps_journey *journey, const struct dps_sighting *sighting,
                     const struct dps_follow_names *names);

/* If memory runs out, these two leave a gap; the second also returns false. */
void dps_journey_add_step(struct dps_journey *journey, struct dps_journey_step step);
bool dps_journey_set_layers(struct dps_journey *journey, const struct dps_layers *layers);

/* Gives an empty journey the first 'n_steps' of its parent's.  False if memory ran out. */
bool dps_journey_branch(struct dps_journey *journey, const struct dps_journey *parent,
                        size_t n_steps);

/* Gives a journey the steps of its carrier from 'first' on, and its end.  False if memory ran out.
 */
bool dps_journey_ride(struct dps_journey *journey, const struct dps_journey *carrier, size_t first);

void dps_journey_free(struct dps_journey *journey);

static inline const struct dps_layers *dps_journey_layers(const struct dps_journey *journey)
{
    return &journey->layers.at[journey->layers.n - 1];
}

/* NULL if it was dropped before it had an interface. */
static inline struct dps_journey_step *dps_journey_last(const struct dps_journey *journey)
{
    return journey->steps.n ? &journey->steps.at[journey->steps.n - 1] : NULL;
}

static inline uint64_t dps_hash_flow(const struct dps_packet_flow *flow)
{
    return mix(flow->protocol, (uint64_t)hash_endpoint(flow->source, flow->source_port) << 32 |
                                   hash_endpoint(flow->destination, flow->destination_port));
}

static inline bool dps_journey_is_at_socket(const struct dps_journey *journey)
{
    return journey->hook == DPS_HOOK_SOCKET || journey->hook == DPS_HOOK_TCP ||
           journey->hook == DPS_HOOK_STATE;
}
