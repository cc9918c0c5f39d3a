/* The table that drops.bpf.c counts in, and that places.c reads through shared memory.
 *
 * It is a hash table of our own, since one of the kernel's would cost a flood of random flows five
 * lookups for each packet, and could not give up an entry without losing the counts in flight.
 * A slot has a tag, which is the hash of what it counts; a description, which the program writes
 * once, when it takes the slot; and a counter for each stripe of CPUs, which is never reset.  Two
 * slots may come to count the same thing, and the reader adds them up. */
#pragma once

#include "source/common/packet_flow.h"

/* The slots of places come first, and then those of flows. */
#define DPS_DROP_PLACE_BITS 12
#define DPS_DROP_FLOW_BITS 13
#define DPS_DROP_PLACES (1 << DPS_DROP_PLACE_BITS)
#define DPS_DROP_FLOWS (1 << DPS_DROP_FLOW_BITS)
#define DPS_DROP_SLOTS (DPS_DROP_PLACES + DPS_DROP_FLOWS)

/* CPUs that share a counter slow each other, so up to this many have their own. */
#define DPS_DROP_MAX_STRIPES 32

/* A tag that is none of these is a hash, and its slot has a description. */
enum {
    DPS_DROP_TAG_FREE,
    DPS_DROP_TAG_FILLING, /* The program is writing the description. */
    DPS_DROP_TAG_CLOSED,  /* The reader waits for the last counts, and will then free it. */
    DPS_DROP_TAG_HASH = 4 /* A bit that every hash has. */
};

/* How much of a flow a slot tells.  A packet is counted in the first that has room for it. */
enum dps_drop_detail {
    DPS_DROP_WHOLE_FLOW,
    DPS_DROP_ANY_SOURCE_PORT,
    DPS_DROP_ANY_SOURCE, /* And any source port. */
    DPS_DROP_ANY_PORTS,
    DPS_DROP_PLACE_ONLY, /* The place's own slot, which has all the rest. */
};

/* A place gives this many slots of each detail to the flows that come first, and as many again to
 * flows that come back soon, as heavy ones do and those of a random flood do not.  It gives
 * twice that to flows without their source port, which tell all that a finding needs. */
#define DPS_DROP_QUOTA 32

/* The quota of a place whose drops are routine, and that of all places while more than half of
 * the flows' slots are taken. */
#define DPS_DROP_LEAN_QUOTA 2

struct dps_drop_index {
    __u64 tags[DPS_DROP_SLOTS];

    /* A byte of each flow's tag.  Unlike the tags, these stay in the CPU's cache during a flood of
     * random flows, and they tell that most of those have no slot. */
    union {
        __u8 bytes[DPS_DROP_FLOWS];
        __u64 buckets[DPS_DROP_FLOWS / 8];
    } hints;

    __u32 n_flows_of[DPS_DROP_PLACES][DPS_DROP_PLACE_ONLY]; /* By place and detail. */
    __u32 n_flows;
    bool is_routine[DPS_DROP_PLACES]; /* The reader sets it, and a new place clears it. */
};

static inline __u32 dps_drop_quota(const struct dps_drop_index *index, bool is_routine,
                                   __u32 detail)
{
    bool is_lean = is_routine || index->n_flows >= DPS_DROP_FLOWS / 2;
    if (is_lean)
        return DPS_DROP_LEAN_QUOTA;
    return detail == DPS_DROP_ANY_SOURCE_PORT ? 2 * DPS_DROP_QUOTA : DPS_DROP_QUOTA;
}

/* These protocols have places of their own, so the slot of the rest tells them too. */
static inline bool dps_drop_is_common(const struct dps_packet_flow *flow)
{
    return flow->protocol == IPPROTO_TCP || flow->protocol == IPPROTO_UDP ||
           flow->protocol == IPPROTO_ICMP || flow->protocol == IPPROTO_ICMPV6 ||
           flow->ethertype == ETH_P_ARP;
}

/* How far the packet had got, as far as the skb shows it. */
enum {
    DPS_DROP_AT_LINK_HEADER = 1, /* Its data begin before the network header. */
    DPS_DROP_PAST_IP_HEADER = 2, /* They begin after it. */
    DPS_DROP_HAS_SOCKET = 4,     /* An IPv4 or IPv6 socket owns it. */
    DPS_DROP_LINK_DOWN = 8,      /* It was being sent by a device that could not send. */
    DPS_DROP_MULTICAST = 16,     /* It was received as a multicast or broadcast frame. */
    DPS_DROP_ON_BRIDGE_PORT = 32,
};

struct dps_drop_device {
    __u32 ifindex; /* 0 if there is none. */
    char name[16]; /* Empty if it is unknown. */
};

struct dps_drop_slot {
    /* The program sets these three for a packet that is longer than 'longest'.  The reader zeroes
     * that, so they stay fresh. */
    __u32 longest, largest_bytes, mtu_bytes;

    __u32 reason;
    __u64 netns_cookie; /* 0 if the namespace is unknown. */
    __u32 netns_inode;
    __u16 place; /* The slot of the place. */
    __u8 detail, traits;
    struct dps_packet_flow flow;
    struct dps_drop_device device, in_device, route_device;

    /* As "%ps" prints them.  The second is what the packet's route does with received packets. */
    char function[64], route_input[24];

    /* The member of enum skb_drop_reason, or a number; empty if the kernel has no such enum. */
    char reason_name[56];
};
