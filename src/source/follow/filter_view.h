/* What filter.bpf.h and the instructions that filter_translate.c makes agree on. */
#pragma once

#include <linux/if_ether.h>
#include <linux/types.h>

/* The placeholder is one instruction, which moves this into r0. */
#define DPS_FILTER_MARKER 0x70636170

/* The first bytes from the network header on, which the usual filter does not go beyond. */
#define DPS_FILTER_WINDOW 64
#define DPS_FILTER_SCRATCH_WORDS 16

enum verdict {
    NO_MATCH,
    MATCH,
    UNJUDGED, /* The filter needs bytes that the packet has, but not in its linear part. */
};

/* A packet as a packet socket gives it to a filter: an Ethernet frame whose outermost VLAN tag has
 * been taken out.  The filter gets its address in r6, and leaves its verdict in r0. */
struct dps_filter_view {
    __u64 network;  /* The address of what follows the Ethernet header. */
    __u64 mac;      /* That of the two MAC addresses, or 0 if the packet has none. */
    __s64 readable; /* The bytes from 'network' on that are in the linear part. */
    __s64 length;   /* All bytes from 'network' on. */
    __u32 ifindex;
    __u16 vlan_tci;
    __u8 has_vlan_tag;
    __u8 packet_type;
    __u16 padding;

    /* The Ethernet header.  The filter fetches the addresses itself, if it needs them. */
    __u8 addresses[2 * ETH_ALEN];
    __be16 ethertype;

    /* The rest is the filter's own. */
    __u8 window[DPS_FILTER_WINDOW];
    __u32 scratch[DPS_FILTER_SCRATCH_WORDS];
    __u64 fetched;
};
