/* The BPF programs on skb:kfree_skb.  Two count each drop by place and flow, in the table of
 * slots.h, and differ in how they read the kernel's memory.  The third counts by reason alone, for
 * kernels that can load neither.
 *
 * With the mitigations of speculative execution, a call costs more than all the arithmetic, so the
 * usual path is inlined.  What is rare is in global functions, which the verifier checks once and
 * not for each path to them.  It requires them to test their pointers and to return a number. */
#include "source/common/headers.bpf.h"
#include "source/common/objects.bpf.h"
#include "source/drop/slots.h"

/* The kernel lets only programs with this licence read its memory. */
char licence[] SEC("license") = "GPL";

/* How many slots in a row may hold a tag. */
#define PLACE_PROBES 16
#define FLOW_PROBES 8 /* A bucket of hints. */

#define RECENT_BITS 8
#define NO_SLOT (-1)

/* The hash is the sum of the key's 32-bit words, each times a random number.  So a sender cannot
 * aim at a collision, and leaving a field out of a flow is a subtraction. */
const volatile __u64 dpscope_seeds[24];
const volatile __u32 dpscope_stripe_mask;

struct dps_drop_index dpscope_index;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, DPS_DROP_SLOTS);
    __type(key, __u32);
    __type(value, struct dps_drop_slot);
} dpscope_slots SEC(".maps");

/* DPS_DROP_SLOTS counters for each stripe. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, __u64);
} dpscope_counts SEC(".maps");

/* The hashes of the flows that this CPU has lately had no slot for, by detail. */
struct recent {
    __u32 hashes[DPS_DROP_PLACE_ONLY][1 << RECENT_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct recent);
} dpscope_recent SEC(".maps");

/* The drops that are in no slot, by the kernel's number for their reason. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(max_entries, 512);
    __type(key, __u32);
    __type(value, __u64);
} dpscope_reasons SEC(".maps");

/* One drop.  The kernel's objects are NULL if there are none.  To the global functions these
 * pointers are mere numbers, which take BPF_CORE_READ() on a local variable. */
struct sighting {
    struct headers packet;
    const struct sk_buff *skb;
    const struct net *net;
    const struct net_device *loopback, *device, *route_device;
    const struct dst_entry *route;
    const struct sock *sk;
    __u64 location, netns_cookie, place_hash;
    __u64 tags[DPS_DROP_PLACE_ONLY + 1]; /* By detail. */
    __u32 reason, ifindex, in_ifindex;
    __u32 len; /* The skb's, and after parsing from the network header on. */
    __u8 traits;
};

static __always_inline void count_by_reason(__u32 reason)
{
    __u64 one = 1, *count = bpf_map_lookup_elem(&dpscope_reasons, &reason);

    /* If another CPU adds the key in between, the update still sets only this CPU's value. */
    if (count)
        __sync_fetch_and_add(count, 1);
    else
        bpf_map_update_elem(&dpscope_reasons, &reason, &one, BPF_ANY);
}

/* Describing a slot.  This is done once, so it may be slow. */

static __always_inline void name_device(struct dps_drop_device *to, const struct net_device *device)
{
    to->ifindex = BPF_CORE_READ(device, ifindex);
    BPF_CORE_READ_STR_INTO(&to->name, device, name);
}

__noinline int dpscope_describe(const struct sighting *drop, __u32 number, __u32 place,
                                __u32 detail)
{
    struct dps_drop_slot *slot = bpf_map_lookup_elem(&dpscope_slots, &number);
    if (!drop || !slot)
        return 0;
    const struct net *net = drop->net;
    const struct net_device *device = drop->device;
    const struct net_device *route_device = drop->route_device;
    __builtin_memset(slot, 0, sizeof *slot);
    slot->reason = drop->reason;
    slot->place = place;
    slot->detail = detail;
    slot->traits = drop->traits;
    slot->flow = drop->packet.flow;
    slot->in_device.ifindex = drop->in_ifindex;
    name_function(slot->function, sizeof slot->function, drop->location);
    name_reason(slot->reason_name, sizeof slot->reason_name, &slot->reason);
    if (!net)
        return 0;

    slot->netns_cookie = BPF_CORE_READ(net, net_cookie);
    slot->netns_inode = BPF_CORE_READ(net, ns.inum);
    if (device) {
        if (BPF_CORE_READ_BITFIELD_PROBED(device, priv_flags) & IFF_BRIDGE_PORT)
            slot->traits |= DPS_DROP_ON_BRIDGE_PORT;
        name_device(&slot->device, device);
    }
    const struct net_device *in_device =
        drop->in_ifindex ? find_device(net, drop->in_ifindex) : NULL;
    if (in_device)
        name_device(&slot->in_device, in_device);
    if (route_device && BPF_CORE_READ(route_device, nd_net.net) == net) {
        name_device(&slot->route_device, route_device);
        const struct dst_entry *route = drop->route;
        name_function(slot->route_input, sizeof slot->route_input,
                      (__u64)BPF_CORE_READ(route, input));
    }
    return 0;
}

/* The sizes are measured only for the longest packet between two reads. */

static __always_inline __u32 find_mtu(const struct sighting *drop, const struct dps_drop_slot *slot)
{
    const struct dst_entry *route = drop->route;
    const struct net_device *device = drop->device;
    const struct net_device *route_device = drop->route_device;

    /* The routes that deliver or refuse a packet all have the loopback device. */
    if (slot->route_device.ifindex <= LOOPBACK_IFINDEX)
        return BPF_CORE_READ(device, mtu);

    const __u32 *metrics = as_pointer(BPF_CORE_READ(route, _metrics) & ~DST_METRICS_FLAGS);
    __u32 mtu = 0;
    if (drop->packet.flow.ethertype == ETH_P_IP)
        mtu = BPF_CORE_READ_BITFIELD_PROBED((struct rtable *)route, rt_pmtu);
    if (!mtu)
        bpf_probe_read_kernel(&mtu, sizeof mtu, &metrics[RTAX_MTU - 1]);
    return mtu ?: BPF_CORE_READ(route_device, mtu);
}

/* What an MTU is compared with: for a GSO packet, the size of its segments. */
static __always_inline __u32 find_size(const struct sighting *drop)
{
    const struct headers *packet = &drop->packet;
    const struct sk_buff *skb = drop->skb;
    const struct skb_shared_info *shared = (void *)(packet->head + BPF_CORE_READ(skb, end));
    __u32 segment = BPF_CORE_READ(shared, gso_size);
    if (!segment)
        return drop->len;

    /* In a tunnel, the segments are those of the inner packet, whose headers are not parsed. */
    __u32 transport = packet->transport;
    bool is_tcp = packet->flow.protocol == IPPROTO_TCP;
    if (BPF_CORE_READ_BITFIELD_PROBED(skb, encapsulation)) {
        transport = BPF_CORE_READ(skb, inner_transport_header);
        is_tcp = !(BPF_CORE_READ(shared, gso_type) & SKB_GSO_UDP_L4);
    }
    __u8 words = 2 << 4;
    if (transport <= packet->network || (is_tcp && !read_header(packet, transport + 12, &words, 1)))
        return 0;
    segment += transport - packet->network + (words >> 4) * 4;
    return segment < drop->len ? segment : drop->len;
}

__noinline int dpscope_measure(const struct sighting *drop, __u32 number)
{
    struct dps_drop_slot *slot = bpf_map_lookup_elem(&dpscope_slots, &number);
    if (!drop || !slot)
        return 0;
    __u32 size = find_size(drop);
    if (!slot->longest || size > slot->largest_bytes)
        slot->largest_bytes = size;
    slot->mtu_bytes = find_mtu(drop, slot);
    slot->longest = drop->len;
    return 0;
}

/* Finding a slot. */

static __always_inline __u32 probe_place(__u64 tag, __u32 i)
{
    return below((tag >> (64 - DPS_DROP_PLACE_BITS)) + i, DPS_DROP_PLACES);
}

static __always_inline __u32 probe_flow(__u64 tag, __u32 i)
{
    return DPS_DROP_PLACES + below((tag >> (64 - DPS_DROP_FLOW_BITS)) ^ i, DPS_DROP_FLOWS);
}

static __always_inline __u8 hint_of(__u64 tag)
{
    return tag >> 32 | 1;
}

/* Compares the eight bytes of the bucket at once. */
static __always_inline bool has_hint(__u64 tag)
{
    const __u64 ones = 0x0101010101010101;
    __u64 differences =
        dpscope_index.hints.buckets[tag >> (64 - DPS_DROP_FLOW_BITS + 3)] ^ hint_of(tag) * ones;
    return (differences - ones) & ~differences & ones << 7;
}

static __always_inline int find_flow(__u64 tag)
{
    if (!has_hint(tag))
        return NO_SLOT;
#pragma nounroll
    for (__u32 i = 0; i < FLOW_PROBES; i++) {
        if (dpscope_index.tags[probe_flow(tag, i)] == tag)
            return probe_flow(tag, i);
    }
    return NO_SLOT;
}

/* Takes the slot if it is free.  The tag comes last, with a barrier, as it tells that the
 * description is whole. */
static __always_inline bool take(const struct sighting *drop, __u64 hash, __u64 number, __u64 place,
                                 __u64 detail)
{
    __u64 *tag = &dpscope_index.tags[number];
    if (*tag || __sync_val_compare_and_swap(tag, DPS_DROP_TAG_FREE, DPS_DROP_TAG_FILLING))
        return false;
    if (detail == DPS_DROP_PLACE_ONLY) {
        dpscope_index.is_routine[below(place, DPS_DROP_PLACES)] = false;
    } else {
        __u32 *n_flows = dpscope_index.n_flows_of[below(place, DPS_DROP_PLACES)];
        __sync_fetch_and_add(&n_flows[below(detail, DPS_DROP_PLACE_ONLY)], 1);
        __sync_fetch_and_add(&dpscope_index.n_flows, 1);
        dpscope_index.hints.bytes[below(number - DPS_DROP_PLACES, DPS_DROP_FLOWS)] = hint_of(hash);
    }
    dpscope_describe(drop, number, place, detail);
    __sync_lock_test_and_set(tag, hash);
    return true;
}

__noinline int dpscope_take_place(const struct sighting *drop)
{
#pragma nounroll
    for (__u32 i = 0; drop && i < PLACE_PROBES; i++) {
        __u32 place = probe_place(drop->tags[DPS_DROP_PLACE_ONLY], i);
        if (take(drop, drop->tags[DPS_DROP_PLACE_ONLY], place, place, DPS_DROP_PLACE_ONLY))
            return place;
    }
    return NO_SLOT;
}

__noinline int dpscope_take_flow(const struct sighting *drop, __u64 place, __u64 detail)
{
    if (!drop || detail >= DPS_DROP_PLACE_ONLY)
        return NO_SLOT;
    __u64 tag = drop->tags[below(detail, DPS_DROP_PLACE_ONLY)];
#pragma nounroll
    for (__u32 i = 0; i < FLOW_PROBES; i++) {
        __u32 number = probe_flow(tag, i);
        if (take(drop, tag, number, place, detail))
            return number;
    }
    return NO_SLOT;
}

static __always_inline int find_or_take_place(const struct sighting *drop)
{
    __u64 tag = drop->tags[DPS_DROP_PLACE_ONLY];
#pragma nounroll
    for (__u32 i = 0; i < PLACE_PROBES; i++) {
        if (dpscope_index.tags[probe_place(tag, i)] == tag)
            return probe_place(tag, i);
    }
    return dpscope_take_place(drop);
}

static __always_inline bool came_back(struct recent *recent, const struct sighting *drop,
                                      __u32 detail)
{
    __u64 tag = drop->tags[detail];
    __u32 *hash = &recent->hashes[detail][tag >> (64 - RECENT_BITS)], before = *hash;
    *hash = tag >> 23;
    return before == *hash;
}

/* For a packet whose whole flow has no slot: the most exact slot that it has or can get. */
static __always_inline int find_slot(const struct sighting *drop, __u64 place)
{
    __u32 zero = 0;
    struct recent *recent = bpf_map_lookup_elem(&dpscope_recent, &zero);
    if (!recent)
        return NO_SLOT;
    const __u32 *n_flows = dpscope_index.n_flows_of[below(place, DPS_DROP_PLACES)];
    bool is_routine = dpscope_index.is_routine[below(place, DPS_DROP_PLACES)];

    /* The packets of a scan have their source in common, and not their port. */
    bool is_same_pair = came_back(recent, drop, DPS_DROP_ANY_PORTS);
#pragma unroll
    for (__u32 detail = 0; detail < DPS_DROP_PLACE_ONLY; detail++) {
        int number = detail ? find_flow(drop->tags[detail]) : NO_SLOT;
        if (number != NO_SLOT)
            return number;
        __u32 quota = dps_drop_quota(&dpscope_index, is_routine, detail);
        __u32 n_taken = n_flows[detail];
        bool is_welcome = n_taken < quota && !(detail == DPS_DROP_ANY_SOURCE && is_same_pair);
        if (!is_welcome &&
            (n_taken >= 2 * quota ||
             !(detail == DPS_DROP_ANY_PORTS ? is_same_pair : came_back(recent, drop, detail))))
            continue;
        number = dpscope_take_flow(drop, place, detail);
        if (number != NO_SLOT)
            return number;
    }
    return place;
}

static __always_inline __u64 hash_words(const __u32 *words, __u32 n_words, __u32 first_seed)
{
    __u64 sum = 0;
#pragma unroll
    for (__u32 i = 0; i < n_words; i++)
        sum += words[i] * dpscope_seeds[first_seed + i];
    return sum;
}

/* Keys that differ by equal steps, as ports do, would crowd together for some seeds. */
static __always_inline __u64 make_tag(__u64 sum)
{
    return (sum ^ sum >> 32) * 0x9e3779b97f4a7c15 | DPS_DROP_TAG_HASH;
}

static __always_inline void make_tags(struct sighting *drop)
{
    const struct dps_packet_flow *flow = &drop->packet.flow;
    __u32 kind = flow->ethertype << 16 | flow->protocol << 8 | flow->known;
    __u32 common_kind = dps_drop_is_common(flow) ? kind & ~0xff : 0;
    __u64 place = drop->place_hash + drop->ifindex * dpscope_seeds[16] +
                  drop->netns_cookie * dpscope_seeds[18] + drop->in_ifindex * dpscope_seeds[19] +
                  drop->location * dpscope_seeds[20] + drop->reason * dpscope_seeds[21] +
                  drop->traits * dpscope_seeds[22] +
                  (common_kind | flow->message) * dpscope_seeds[23];

    __u64 source = hash_words(flow->source, 4, 0);
    __u64 source_port = (flow->source_port + 1) * dpscope_seeds[4];
    __u64 port = (flow->destination_port + 1) * dpscope_seeds[5];
    __u64 destination =
        place + hash_words(flow->destination, 4, 6) + (kind + 1ULL) * dpscope_seeds[10];
    drop->tags[DPS_DROP_WHOLE_FLOW] = make_tag(destination + port + source + source_port);
    drop->tags[DPS_DROP_ANY_SOURCE_PORT] = make_tag(destination + port + source);
    drop->tags[DPS_DROP_ANY_SOURCE] = make_tag(destination + port + dpscope_seeds[11]);
    drop->tags[DPS_DROP_ANY_PORTS] = make_tag(destination + source);
    drop->tags[DPS_DROP_PLACE_ONLY] = make_tag(place);
}

/* Counting a drop. */

/* Finds the route's device, and the namespace if that is still unknown.  A packet keeps the socket
 * that sent it on its way into other namespaces, so that is asked last. */
static __always_inline void locate(struct sighting *drop, bool is_direct)
{
    const struct dst_entry *route = drop->route;
    const struct sock *sk = drop->sk;
    const struct net *net = NULL;

    /* A route whose device has gone has one without an index, of the first namespace. */
    const struct net_device *device = NULL;
    __u32 ifindex = 0;
    if (route && is_direct) {
        device = CAST(struct dst_entry, route)->dev;
        ifindex = device ? device->ifindex : 0;
    } else if (route && (device = BPF_CORE_READ(route, dev))) {
        ifindex = device == drop->loopback ? LOOPBACK_IFINDEX
                  : device == drop->device ? drop->ifindex
                                           : BPF_CORE_READ(device, ifindex);
    }
    if (ifindex) {
        drop->route_device = device;
        drop->place_hash += ifindex * dpscope_seeds[17];
        if (!drop->net)
            net = BPF_CORE_READ(device, nd_net.net);
    }
    if (!drop->net && sk && !drop->in_ifindex) {
        __u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);
        if (family == AF_INET || family == AF_INET6)
            drop->traits |= DPS_DROP_HAS_SOCKET;
        net = net ?: BPF_CORE_READ(sk, __sk_common.skc_net.net);
    }
    if (net) {
        drop->net = net;
        drop->netns_cookie = BPF_CORE_READ(net, net_cookie);
    }
}

static __always_inline void read_packet(struct sighting *drop, bool is_direct)
{
    struct headers *packet = &drop->packet;
    __u32 end = packet->data + drop->len;
    drop->len = 0;
    if (!packet->flow.ethertype) {
        if (drop->traits & DPS_DROP_HAS_SOCKET)
            flow_of_socket(&packet->flow, drop->sk);
        return;
    }
    packet->network = find_network_header(packet);
    if (packet->data < packet->network)
        drop->traits |= DPS_DROP_AT_LINK_HEADER;
    parse(packet, is_direct);
    if (packet->data > packet->network)
        drop->traits |= DPS_DROP_PAST_IP_HEADER;
    if (packet->flow.known && end > packet->network)
        drop->len = end - packet->network;
}

static __always_inline void count_in_slot(const struct sighting *drop, __u32 number)
{
    const struct dps_drop_slot *slot = bpf_map_lookup_elem(&dpscope_slots, &number);
    if (slot && drop->len > slot->longest)
        dpscope_measure(drop, number);
    __u32 counter = (bpf_get_smp_processor_id() & dpscope_stripe_mask) * DPS_DROP_SLOTS + number;
    __u64 *count = bpf_map_lookup_elem(&dpscope_counts, &counter);
    if (count)
        __sync_fetch_and_add(count, 1);
}

/* 'is_direct' is a constant, so that the program for older kernels has no trace of CAST(). */
static __always_inline int count(struct sighting *drop, bool is_direct)
{
    if (!drop)
        return 0;
    locate(drop, is_direct);
    read_packet(drop, is_direct);
    make_tags(drop);
    int number = find_flow(drop->tags[DPS_DROP_WHOLE_FLOW]);
    if (number == NO_SLOT) {
        int place = find_or_take_place(drop);
        number = place == NO_SLOT ? NO_SLOT : find_slot(drop, place);
    }
    if (number == NO_SLOT)
        count_by_reason(drop->reason);
    else
        count_in_slot(drop, number);
    return 0;
}

/* These are global so that the verifier does not track the struct's members, and the paths merge.
 */
__noinline int dpscope_count(struct sighting *drop)
{
    return count(drop, true);
}

__noinline int dpscope_count_probing(struct sighting *drop)
{
    return count(drop, false);
}

/* Looking at the skb.  Loads through the tracepoint's typed arguments are plain instructions, and
 * give 0 for a bad address. */

/* A link that is down has the noop qdisc, which is the only built-in one, but it gets and loses
 * that up to a second after its carrier has changed. */
static __always_inline bool is_down(const struct net_device *device)
{
    return (device->state & (LINK_STATE_START | LINK_STATE_NOCARRIER)) != LINK_STATE_START ||
           device->_tx->qdisc->flags & TCQ_F_BUILTIN;
}

/* The tracepoint's arguments are the packet, the caller, the reason and the receiving socket.  On a
 * kernel without reasons, all drops have the reason 0. */
static __always_inline int take_drop(const __u64 *arguments, bool is_direct)
{
    const struct trace_event_raw_kfree_skb *event = NULL;
    const struct sk_buff *skb = as_pointer(arguments[0]);
    struct sighting drop = {
        .packet = { .head = skb->head,
                    .data = skb->data - skb->head,
                    .tail = skb->tail,
                    .mac = skb->mac_header,
                    .network = skb->network_header,
                    .flow.ethertype = bpf_ntohs(skb->protocol) },
        .skb = skb,
        .location = arguments[1],
        .route = as_pointer(skb->_skb_refdst & ~SKB_DST_NOREF),
        .sk = skb->sk,
        .in_ifindex = skb->skb_iif,
        .len = skb->len,
    };
    if (bpf_core_field_exists(event->reason))
        drop.reason = arguments[2];
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf's macro covers all sizes.
    __u8 type = BPF_CORE_READ_BITFIELD(skb, pkt_type);
    if (type == PACKET_BROADCAST || type == PACKET_MULTICAST)
        drop.traits = DPS_DROP_MULTICAST;

    const struct net *net = NULL;
    const struct net_device *device = skb->dev;
    if (is_device(device)) {
        net = device->nd_net.net;
        drop.device = device;
        drop.ifindex = device->ifindex;
        drop.place_hash = hash_words((const __u32 *)device->name, 4, 12);
        if (drop.packet.data == drop.packet.mac && is_down(device))
            drop.traits |= DPS_DROP_LINK_DOWN;
    } else if (bpf_core_field_exists(event->rx_sk)) {
        const struct sock *receiver = as_pointer(arguments[3]);
        net = receiver ? receiver->__sk_common.skc_net.net : NULL;
    }
    if (net) {
        drop.net = net;
        drop.loopback = net->loopback_dev;
        drop.netns_cookie = net->net_cookie;
    }
    if (is_direct)
        dpscope_count(&drop);
    else
        dpscope_count_probing(&drop);
    return 0;
}

SEC("tp_btf/kfree_skb")
int dpscope_drops(__u64 *arguments)
{
    return take_drop(arguments, true);
}

SEC("tp_btf/kfree_skb")
int dpscope_drops_probing(__u64 *arguments)
{
    return take_drop(arguments, false);
}

SEC("raw_tp/kfree_skb")
int dpscope_drops_by_reason(struct bpf_raw_tracepoint_args *context)
{
    const struct trace_event_raw_kfree_skb *event = NULL;
    count_by_reason(bpf_core_field_exists(event->reason) ? context->args[2] : 0);
    return 0;
}
