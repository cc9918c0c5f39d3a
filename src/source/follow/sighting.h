/* What follow.bpf.c and the source share: the records of the ring, and the switches and counters.
 *
 * The kernel's side decides which buffer is which packet, and numbers the buffers that it follows.
 * The source's side makes paths of their sightings.  No record has a byte of payload. */
#pragma once

#include "source/common/packet_flow.h"

#define DPS_FOLLOW_RING_BYTES (16 << 20)
#define DPS_FOLLOW_BUCKET_BITS 14
#define DPS_FOLLOW_WAYS 8
#define DPS_FOLLOW_SLOTS (DPS_FOLLOW_WAYS << DPS_FOLLOW_BUCKET_BITS)

#define GOLDEN 0x9e3779b97f4a7c15

/* Adds a word to a hash, which is the same in every run. */
static inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash * 0xff51afd7ed558ccd ^ word) * GOLDEN;
    return hash ^ hash >> 32;
}

static inline __u32 hash_endpoint(const __u32 *address, __u16 port)
{
    return mix(mix(port, (__u64)address[0] << 32 | address[1]),
               (__u64)address[2] << 32 | address[3]);
}

/* The first byte of every record. */
enum dps_hook {
    DPS_HOOK_QUEUE,    /* Given to an interface, ahead of its qdisc. */
    DPS_HOOK_TRANSMIT, /* Given to its driver. */
    DPS_HOOK_RECEIVE,
    DPS_HOOK_UPCALL,
    DPS_HOOK_SOCKET, /* Queued to a socket. */
    DPS_HOOK_TCP,    /* Taken in by a TCP connection. */
    DPS_HOOK_STATE,  /* Either of those, as told by a change of the socket. */
    DPS_HOOK_READ,
    DPS_HOOK_CONSUME,
    DPS_HOOK_DROP,
    DPS_HOOK_WAITING, /* Found in a socket's queue, by dps_follow_program_inspect(). */
    DPS_HOOK_READER,  /* Not a packet's: a process has read from a socket that got one. */
    DPS_N_HOOKS,

    DPS_HOOK_ENTERED = DPS_N_HOOKS, /* It has come through an interface that has no tracepoint. */
    DPS_HOOK_GONE,                  /* Its buffer now holds another packet. */
    DPS_RECORD_DEVICE,
    DPS_RECORD_FREEING,
};

/* How a buffer came to be followed.  Only its first sighting has any but the first of these. */
enum dps_lineage {
    DPS_KNOWN,
    DPS_MATCHED,
    DPS_COPY_OF_RECEIVED, /* Made while the stack handled the parent's arrival. */
    DPS_COPY_OF_SENT,     /* Made by the bridge, bond or tunnel that was to send the parent. */
    DPS_CLONE,            /* It shares the parent's data, and has turned up later. */
    DPS_HEIR,             /* A segment of the parent, or what has taken its place. */
};

enum dps_tunnel {
    DPS_NO_TUNNEL,
    DPS_VXLAN,
    DPS_GENEVE,
    DPS_GRE,
    DPS_IP_IN_IP,
    DPS_OTHER_TUNNEL,
};

enum dps_fragment {
    DPS_WHOLE,
    DPS_FIRST_FRAGMENT,
    DPS_LATER_FRAGMENT,
};

#define DPS_HAS_VLAN 0x1000

/* A packet's headers.  Without a tunnel, 'outer' is zero. */
struct dps_layers {
    struct dps_packet_flow inner, outer;
    __u32 tunnel_id;
    __u16 vlan; /* The id, and DPS_HAS_VLAN. */
    __u8 tunnel, dscp, fragment;
    __u8 is_opaque; /* It is in a tunnel whose inside is hidden, as with IPsec or WireGuard. */
    __u8 padding[6];
};

enum {
    DPS_SIGHTING_PAST_IP = 1,    /* IP has passed it up to its protocol. */
    DPS_SIGHTING_UDP_QUEUED = 2, /* It has been in the queue of a UDP socket. */
    DPS_SIGHTING_NETNS_ONLY = 4, /* The device stands only for its namespace. */
    DPS_SIGHTING_UNANSWERED = 8, /* It is a SYN, and nothing has been sent since it came. */
    DPS_SIGHTING_AFTER_GAP = 16, /* The ring had no room for the sighting before. */
    DPS_SIGHTING_IN_SAMPLE = 32, /* It is a buffer's first, while others are being left out. */
};

struct dps_socket_reader {
    __u32 socket_inode; /* 0 if it is unknown. */
    __u32 pid;          /* In our pid namespace; 0 if it has none there. */
    char process[16];   /* Empty if no process is known. */
};

/* A record ends before 'reader' or before 'layers', if the rest says nothing new. */
struct dps_sighting {
    __u8 hook, lineage, flags, padding;
    __u32 id;
    __u64 time_ns;
    __u64 device; /* The key of an earlier dps_device_record, or 0. */
    __u32 slot, parent;
    __u32 len;                  /* From the outer network header on. */
    __u32 sequence, data_bytes; /* Of the innermost TCP; the second also of UDP. */
    __u16 segments, n_heirs;

    __u64 freeing; /* The key of an earlier dps_freeing_record, or 0. */
    struct dps_socket_reader reader;

    struct dps_layers layers;
};

struct dps_device_record {
    __u8 type;
    bool is_bridge_port, is_ovs_port, is_loopback;
    __u32 netns_inode;
    __u64 key, netns_cookie;
    __u32 qdisc_handle;
    char name[16], kind[16], qdisc[16];
};

/* Where a packet was freed, and why. */
struct dps_freeing_record {
    __u8 type;
    __u32 reason;
    __u64 key;
    char function[64], reason_name[56];
};

/* Heirs are awaited at different tracepoints, so that the others need not look for them. */
enum dps_heirs_place {
    DPS_AWAITED_FROM_QDISC,
    DPS_AWAITED_ELSEWHERE,
    DPS_N_AWAITED,
};

struct dps_follow_switches {
    bool admits;      /* Packets that match are taken on. */
    bool is_starting; /* Those that leave a qdisc unseen were there before the start. */

    /* The heirs that are awaited, and when that last changed.  The source zeroes both for those
     * that are overdue, since each packet of the host costs more while any is awaited. */
    __s64 n_awaited[DPS_N_AWAITED];
    __u64 awaited_ns[DPS_N_AWAITED];
};

/* Each CPU has its own. */
struct dps_follow_counts {
    __u64 sampled_out, no_room, under_way, unjudged, ring_full;
};
