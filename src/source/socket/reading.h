/* What the kernel says of one socket at one instant. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum dps_socket_kind {
    DPS_SOCKET_UDP,
    DPS_SOCKET_LISTENER,
    DPS_SOCKET_CONNECTION,
    DPS_N_SOCKET_KINDS,
};

/* An IPv4 address is kept as ::ffff:a.b.c.d, which is how a dual-stack socket has it too. */
struct dps_socket_end {
    struct in6_addr address;
    uint16_t port; /* In host order. */
};

struct dps_socket_reading {
    uint64_t id;    /* See dps_socket_id(). */
    uint32_t inode; /* 0 for a connection that waits to be accepted, or has been closed. */
    enum dps_socket_kind kind;
    struct dps_socket_end local, peer;
    bool is_v6_only;
    bool has_drops, has_limit;

    /* Bytes of memory in the receive buffer; for a listener, connections in the accept queue. */
    uint32_t queue, limit;
    uint32_t drops;

    /* The rest is of connections. */
    bool is_unaccepted;
    uint32_t sent_segments, retransmits, needless_retransmits;
    uint32_t rtt_us; /* 0 until it has been measured. */
    uint32_t unread_bytes, unsent_bytes;
    uint64_t read_bytes;

    /* For how long no data has passed a receive window that is closed, the peer's or our own. */
    uint32_t peer_closed_ms, own_closed_ms;
};

/* UDP sockets and listeners go by their inodes, which /proc/net has too, so that they stay the same
 * when someone loads sock_diag.  A connection has none until it is accepted.  A socket that stops
 * listening and connects counts as another. */
static inline uint64_t dps_socket_id(enum dps_socket_kind kind, uint32_t inode, uint64_t cookie)
{
    return inode && kind != DPS_SOCKET_CONNECTION ? UINT64_C(1) << 63 | inode
                                                  : cookie * DPS_N_SOCKET_KINDS + kind;
}

/* Returns false to end a dump early. */
typedef bool dps_socket_fn(void *context, const struct dps_socket_reading *reading);

/* 'address' has 4 or 16 bytes, as 'family' says. */
static inline struct dps_socket_end dps_socket_end_of(int family, const void *address,
                                                      uint16_t port)
{
    struct dps_socket_end end = { .port = port };
    if (family == AF_INET) {
        end.address.s6_addr16[5] = 0xffff;
        __builtin_memcpy(&end.address.s6_addr32[3], address, sizeof(struct in_addr));
    } else {
        __builtin_memcpy(&end.address, address, sizeof end.address);
    }
    return end;
}
