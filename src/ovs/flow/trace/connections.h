/* The TCP, UDP and SCTP connections in the output of dpctl/dump-conntrack.  Those of ICMP go by an
 * id, which a traced packet does not have. */
#pragma once

#include "base/map.h"
#include "ovs/flow/model/packet.h"

/* One direction of a connection.  It has no padding, so that it can be a key. */
struct dps_ct_tuple {
    uint64_t source[2], destination[2];
    uint16_t source_port, destination_port, zone;
    uint8_t protocol, is_ipv6;
};

struct dps_ct_entry {
    struct dps_ct_tuple original, reply;
    struct dps_slice mark, labels; /* Empty for 0. */
};

/* All zeros is empty. */
struct dps_connections {
    DPS_MAP(struct dps_slice) lines; /* By each of their two tuples. */
};

/* Borrows 'text', and passes over the lines that are no connection.  False if memory ran out. */
bool dps_connections_read(struct dps_connections *connections, struct dps_slice text);
void dps_connections_free(struct dps_connections *connections);

/* False unless the packet has ports, and all of its tuple is known. */
bool dps_ct_tuple_of(const struct dps_packet *packet, uint16_t zone, struct dps_ct_tuple *tuple);
struct dps_ct_tuple dps_ct_tuple_reversed(const struct dps_ct_tuple *tuple);

static inline bool dps_ct_tuple_equal(const struct dps_ct_tuple *a, const struct dps_ct_tuple *b)
{
    return !memcmp(a, b, sizeof *a);
}

/* Finds the connection that has 'tuple' in either direction. */
bool dps_connections_find(const struct dps_connections *connections,
                          const struct dps_ct_tuple *tuple, struct dps_ct_entry *connection);

/* Whether any zone has a connection like 'tuple' in that direction, but for the client's port,
 * which whoever traces seldom knows. */
bool dps_connections_have_like(const struct dps_connections *connections,
                               const struct dps_ct_tuple *tuple, bool is_reply);
