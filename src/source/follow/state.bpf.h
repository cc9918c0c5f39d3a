/* The state of follow.bpf.c: the table of followed buffers, and what each CPU keeps.
 *
 * Every packet of the host is looked up at each tracepoint, so the table is our own: the eight tags
 * of a bucket are one cache line, and no call is needed to compare them. */
#pragma once

#include "source/follow/frame.bpf.h"
#include "source/follow/sighting.h"

#define MS 1000000ULL
#define NO_SLOT (-1)

/* A tag is the address of an skb, or has one of these in its lowest bits. */
#define TAG_OF_DATA 1 /* The address of a packet's data, which its clones share. */
#define TAG_OF_HEIR 2 /* The fingerprint of a buffer that is awaited. */
#define TAG_FILLING 4

/* A fingerprint is a hash of the fields of a header that NAT and forwarding leave alone. */
struct identity {
    __u32 print, outer_print;
    __u32 source, destination; /* Hashes of the innermost address and port. */
};

enum {
    IS_LEAVING = 1,  /* It was given to hardware, or to a process, and does not come back. */
    IS_STACKING = 2, /* It was given to a device that sends through others. */
    IS_WRAPPER = 4,  /* Its protocol may be that of a tunnel. */
    IS_OPAQUE = 8,
    HAS_GAP = 16,
    HAS_TUNNEL = 32,
    HAS_COPIES = 64,  /* Since its last sighting. */
    IS_SEGMENT = 128, /* It is awaited as one of several heirs. */
};

struct tracked {
    __u64 time_ns;
    const struct net *net; /* That of its last interface. */
    struct identity identity;
    __u32 id;     /* 0 for one that is left out, and is known only so as not to match again. */
    __u32 origin; /* A hash of the place of its first sighting. */
    __u32 layers; /* A hash of those that the source has been told. */
    __u32 ifindex, len;
    __u16 n_heirs;
    __u8 hook, traits;

    /* Of the heirs that wait behind this one: see line_up(). */
    __u32 next_turn;
    __u64 end_turn;
};

/* A sighting from which copies may yet be made. */
struct recent_sighting {
    struct tracked packet;
    __u64 tag;
    __u32 slot, datagram;
    __u16 source_port, destination_port;
    __u8 protocol;
};

struct recent_work {
    bool has_received, has_sent;
    bool has_answered;  /* Whether anything has been sent since the last packet came in. */
    __u32 first_output; /* A hash of its place, if ovs-vswitchd has handed 'received' back. */
    struct recent_sighting received, sent;
};

/* One look at one skb.  To the global functions the kernel's pointers are mere numbers. */
struct look {
    const struct sk_buff *skb;
    const struct net_device *device;
    const struct net *net;
    const struct sock *sk;
    const struct Qdisc *qdisc;
    struct frame frame;
    __u64 location, device_hash, front;
    __u32 reason, ifindex, in_ifindex, data, shared_info, inner_network, socket_inode;
    __u8 driver_traits;
    bool matches, is_cloned, is_encapsulated, is_for_many;

    /* What dpscope_dissect() finds. */
    struct headers headers;
    struct identity identity;
    __u32 datagram;      /* The id of IPv4 or of an IPv6 fragment, or else the flow label. */
    __u32 first, second; /* With that and the protocol, they make the fingerprint. */
    __u32 segment_bytes;
    __u32 stated_end; /* Where the packet ends, if its IP header is to be believed. */

    __u32 n_awaited;

    struct dps_sighting sighting;

    /* The filter has half of the stack, so what else is large is here. */
    struct tracked newcomer;
    union {
        struct dps_sighting brief;
        struct dps_device_record device;
        struct dps_freeing_record freeing;
    } aside;
};

const volatile __u64 dpscope_interval_ns, dpscope_burst_ns;
const volatile __u32 dpscope_pid_namespace;
const volatile bool dpscope_has_cast; /* See CAST(). */

struct {
    __u64 tags[1 << DPS_FOLLOW_BUCKET_BITS][DPS_FOLLOW_WAYS];
} dpscope_table __attribute__((aligned(64)));
struct dps_follow_switches dpscope_switches __attribute__((aligned(64)));

/* These are written for each followed packet, so they keep away from what is only read. */
struct {
    __u64 due_ns; /* When the packets that were taken on would have been, at the steady rate. */
    __u64 last_id;
} dpscope_admission __attribute__((aligned(64)));

/* By fingerprint, the slots of the latest packets that were passed to ovs-vswitchd. */
#define UPCALL_BITS 8
__u32 dpscope_upcalls[1 << UPCALL_BITS];

/* For each bucket, until when a packet that found it full may be under way, in about seconds. */
__u32 dpscope_crowded_until[1 << DPS_FOLLOW_BUCKET_BITS];

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, DPS_FOLLOW_SLOTS);
    __type(key, __u32);
    __type(value, struct tracked);
} dpscope_tracked SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct recent_work);
} dpscope_cpus SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct dps_follow_counts);
} dpscope_counts SEC(".maps");

/* A look is too large for the stack.  One program may interrupt another, but never itself, so there
 * is one for each hook. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, DPS_N_HOOKS);
    __type(key, __u32);
    __type(value, struct look);
} dpscope_looks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, DPS_FOLLOW_RING_BYTES);
} dpscope_ring SEC(".maps");

static __always_inline void *item_of(void *array, __u32 index)
{
    return bpf_map_lookup_elem(array, &index);
}

#define COUNT(what)                                                     \
    do {                                                                \
        struct dps_follow_counts *counts = item_of(&dpscope_counts, 0); \
        if (counts)                                                     \
            __sync_fetch_and_add(&counts->what, 1);                     \
    } while (0)

static __always_inline __u32 bucket_of(__u64 tag)
{
    return tag * GOLDEN >> (64 - DPS_FOLLOW_BUCKET_BITS);
}

static __always_inline __u64 *tag_of(__u32 slot)
{
    return &dpscope_table.tags[0][0] + below(slot, DPS_FOLLOW_SLOTS);
}

/* The verifier allows no arithmetic on a typed pointer, but the difference of two is a number. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = (__u64)pointer;
    asm volatile("%0 = -%0; %0 = -%0" : "+r"(address));
    return address;
}

static __always_inline bool is_tagged(__u64 tag)
{
    const __u64 *tags = dpscope_table.tags[bucket_of(tag)];
#pragma unroll
    for (int way = 0; way < DPS_FOLLOW_WAYS; way++) {
        if (tags[way] == tag)
            return true;
    }
    return false;
}

__noinline int dpscope_find_slot(__u64 tag)
{
    __u32 first = bucket_of(tag) * DPS_FOLLOW_WAYS;
#pragma nounroll
    for (__u32 way = 0; way < DPS_FOLLOW_WAYS; way++) {
        if (*tag_of(first + way) == tag)
            return (int)(first + way);
    }
    return NO_SLOT;
}

/* NULL for NO_SLOT, which is beyond the array. */
static __always_inline struct tracked *packet_in(int slot)
{
    return item_of(&dpscope_tracked, slot);
}

static __always_inline bool is_at_socket(__u8 hook)
{
    return hook == DPS_HOOK_SOCKET || hook == DPS_HOOK_TCP || hook == DPS_HOOK_STATE;
}

/* Many buffers are freed without a tracepoint, so their slots are taken back when room is short. */
__noinline int dpscope_is_spare(__u32 slot, __u64 now_ns)
{
    const struct tracked *packet = item_of(&dpscope_tracked, slot);
    __u64 tag = *tag_of(slot);
    if (!packet || tag == TAG_FILLING)
        return false;
    __u64 grace_ns = is_at_socket(packet->hook)          ? 0
                     : tag & (TAG_OF_DATA | TAG_OF_HEIR) ? 200 * MS
                                                         : 10000 * MS;
    return packet->time_ns + grace_ns < now_ns;
}

/* Returns the slot that now has a copy of 'packet', or NO_SLOT. */
__noinline int dpscope_take_slot(__u64 tag, const struct tracked *packet)
{
    __u32 first = bucket_of(tag) * DPS_FOLLOW_WAYS;
#pragma nounroll
    for (__u32 turn = 0; packet && turn < 2 * DPS_FOLLOW_WAYS; turn++) {
        __u32 slot = first + turn % DPS_FOLLOW_WAYS;
        __u64 *at = tag_of(slot), old = *at;
        if (old && (turn < DPS_FOLLOW_WAYS || !dpscope_is_spare(slot, packet->time_ns)))
            continue;
        struct tracked *room = item_of(&dpscope_tracked, slot);
        if (!room || __sync_val_compare_and_swap(at, old, TAG_FILLING) != old)
            continue;
        *room = *packet;
        __sync_lock_test_and_set(at, tag);
        return (int)slot;
    }
    return NO_SLOT;
}

static __always_inline void release_slot(__u32 slot, __u64 tag)
{
    __sync_val_compare_and_swap(tag_of(slot), tag, 0);
}

/* The source looks at the ring a hundred times a second, so nothing wakes it. */
static __always_inline bool send_record(void *record, __u64 size)
{
    if (!bpf_ringbuf_output(&dpscope_ring, record, size, BPF_RB_NO_WAKEUP))
        return true;
    COUNT(ring_full);
    return false;
}
