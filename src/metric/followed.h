/* What a path and a single followed packet have in common: places, flows and ends, and their words.
 *
 * Texts are never NULL, and are empty where they are unknown.  The words are plain text that is
 * still to be escaped. */
#pragma once

#include "metric/causes.h"
#include "metric/event.h"
#include "metric/follow.h"

/* An interface.  'netns' is the name by which people know its namespace. */
struct dps_follow_place {
    const char *netns, *interface;
};

/* A path keeps only the port of the service.  Without addresses, it stands for all other flows. */
struct dps_follow_flow {
    const char *source, *destination;
    int32_t source_port, destination_port; /* -1 for none. */
    uint64_t packets;
};

struct dps_follow_reader {
    const char *process;
    int64_t pid; /* 0 if it is unknown. */
};

/* The texts are the labels of a path: see metric/follow.h. */
struct dps_follow_end {
    const char *kind; /* A DPS_FOLLOW_END_*, unless the recording is of a later release. */
    struct dps_follow_place place;
    const char *reason, *function, *qdisc, *socket;
    const struct dps_follow_reader *readers;
    size_t n_readers;
};

static inline bool dps_follow_end_is(const struct dps_follow_end *end, const char *kind)
{
    return !strcmp(end->kind, kind);
}

/* Whether it is that of later fragments, which is no loss. */
static inline bool dps_follow_end_is_reassembly(const struct dps_follow_end *end)
{
    return dps_follow_end_is(end, DPS_FOLLOW_END_LOST) &&
           !strcmp(end->reason, DPS_FOLLOW_LOST_FRAGMENT);
}

bool dps_follow_places_equal(const struct dps_follow_place *a, const struct dps_follow_place *b);

/* "router/b", or "router" without an interface. */
void dps_follow_put_place(struct dps_buf *out, const struct dps_follow_place *place);

/* "10.0.1.1 > 10.0.2.2 udp 9000", "10.0.2.2 > 10.0.1.1 tcp from 80", or with both ports
 * "10.0.1.1:4000 > 10.0.2.2:9000 udp". */
void dps_follow_put_flow(struct dps_buf *out, const char *protocol,
                         const struct dps_follow_flow *flow);

/* "delivered to collector (pid 4711) on udp 10.0.2.2:9000", "dropped by the qdisc tbf 1: of
 * router/b". */
void dps_follow_put_end(struct dps_buf *out, const struct dps_follow_end *end);

/* Why the packets were dropped.  NULL for any other end, and for a drop that is routine. */
const struct dps_cause *dps_follow_end_cause(const struct dps_follow_end *end);

/* A DPS_EVENT_FOLLOW_PACKET.  Its texts point into the event, and it must not move. */
struct dps_followed_packet {
    int64_t time_ns; /* Of its first sighting, from which its other times count. */
    const char *path, *protocol;
    struct dps_follow_flow flow;
    uint64_t bytes; /* 0 if it is unknown. */
    uint64_t segments;

    struct dps_followed_hop {
        struct dps_follow_place place;
        int64_t ns; /* -1 if it was not measured. */
    } hops[DPS_FOLLOW_MAX_HOPS];
    size_t n_hops;

    struct dps_follow_end end;
    struct dps_follow_reader reader;
    int64_t end_ns; /* -1 if it was not measured. */
};

/* Returns the name of the namespace with this label.  It must outlast the packet. */
typedef const char *dps_netns_namer(const void *context, const char *label);

/* False if 'event' is of another type.  The packet's times never go back, and are under a day. */
bool dps_followed_packet_read(const struct dps_event *event, dps_netns_namer *name,
                              const void *context, struct dps_followed_packet *packet);
