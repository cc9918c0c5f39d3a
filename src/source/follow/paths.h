/* Merges finished journeys into paths, within limits, and counts and times them. */
#pragma once

#include "source/follow/ends.h"
#include "source/follow/latency.h"
#include "source/follow/readers.h"
#include "source/follow/services.h"

#define DPS_MAX_PATH_READERS 8

struct dps_seen_hop {
    const struct dps_follow_device *device; /* NULL for the end. */
    bool is_outgoing;
    const char *via;
    uint64_t queued_ns;
    struct dps_latency latency;
    size_t interface; /* An index of 'interfaces'. */
};

struct dps_seen_flow {
    uint64_t key, n_packets;
    char source[INET6_ADDRSTRLEN], source_port[8], destination[INET6_ADDRSTRLEN],
        destination_port[8];
};

struct dps_seen_rewrite {
    uint64_t key, n_packets;
    unsigned hop;
    enum dps_rewrite_kind kind;
    char from[DPS_REWRITE_BYTES], to[DPS_REWRITE_BYTES];
};

struct dps_seen_path {
    char id[12], protocol[DPS_PROTOCOL_NAME_BYTES];
    const char *end, *netns, *interface, *reason, *qdisc;
    char function[DPS_DROP_FUNCTION_BYTES + 16],
        socket[DPS_REWRITE_BYTES + DPS_PROTOCOL_NAME_BYTES + 1];
    uint64_t n_packets, n_segments, n_bytes, n_unread;

    DPS_ARRAY(struct dps_seen_hop) hops; /* The last is the end. */
    DPS_ARRAY(struct dps_seen_flow) flows;
    DPS_ARRAY(struct dps_seen_rewrite) rewrites;

    /* The processes, and the sockets whose processes are not known yet. */
    struct dps_socket_reader readers[DPS_MAX_PATH_READERS];
    uint32_t sockets[DPS_MAX_PATH_READERS];
    size_t n_readers, n_sockets;
};

struct dps_seen_interface {
    const struct dps_follow_device *device;
    bool is_outgoing;
    struct dps_latency latency;
};

/* It starts as zeros, but for the first two members. */
struct dps_seen_paths {
    const struct dps_services *services;
    struct dps_follow_readers *readers;

    DPS_MAP(struct dps_seen_path) all;
    DPS_MAP(struct dps_seen_interface) interfaces;
    size_t n_hops;
    uint64_t n_followed, n_unlisted;
    bool failed; /* Memory has run out. */
};

/* Returns the journey's path, until the next call; NULL if there is no room for another. */
const struct dps_seen_path *dps_seen_paths_add(struct dps_seen_paths *paths,
                                               const struct dps_journey *journey,
                                               const struct dps_journey_end *end);

/* Gives the paths the processes that have become known for their sockets. */
void dps_seen_paths_name_readers(struct dps_seen_paths *paths);

void dps_seen_paths_free(struct dps_seen_paths *paths);

/* The flow that matched the filter. */
static inline const struct dps_packet_flow *
dps_journey_first_flow(const struct dps_journey *journey)
{
    const struct dps_layers *first = journey->layers.at;
    return first->tunnel ? &first->outer : &first->inner;
}

/* The length and the number of segments of what has ended with the journey. */
uint64_t dps_journey_bytes(const struct dps_journey *journey, const struct dps_journey_end *end);
uint64_t dps_journey_segments(const struct dps_journey *journey, const struct dps_journey_end *end);
