/* What follow.bpf.c does with a buffer that is followed, or that may be one to follow.  All of it
 * is in global functions, which the verifier checks once, and not for each path to them. */
#pragma once

#include "source/follow/identity.bpf.h"

#define offset_of(member) __builtin_offsetof(struct dps_sighting, member)

/* Sends a record that has no more than this. */
static __always_inline void tell_briefly(struct look *look, const struct tracked *packet,
                                         enum dps_hook hook, __u64 device)
{
    struct dps_sighting *record = &look->aside.brief;
    __builtin_memset(record, 0, offset_of(freeing));
    record->hook = hook;
    record->id = packet->id;
    record->device = device;
    if (packet->id)
        send_record(record, offset_of(freeing));
}

static __always_inline bool has_no_tracepoint(const struct net_device *device)
{
    __u32 kind = kind_of(device);
    return kind == KIND('v', 'l', 'a', 'n') || kind == KIND('m', 'a', 'c', 'v') ||
           kind == KIND('i', 'p', 'v', 'l') || kind == KIND('b', 'o', 'n', 'd') ||
           kind == KIND('t', 'e', 'a', 'm') || kind == KIND('v', 'r', 'f', 0);
}

/* A VLAN, a macvlan or a bond takes a packet over from its lower device unseen, and so does the
 * target of bpf_redirect_peer().  But the packet keeps the index of the last one. */
__noinline int dpscope_tell_entry(struct look *look, struct tracked *packet)
{
    if (!look || !packet)
        return 0;
    const struct net *net = look->net ?: packet->net;
    const struct net_device *device = find_device(net, look->in_ifindex);
    if (!look->net && !has_no_tracepoint(device) && look->sighting.hook != DPS_HOOK_DROP) {
        /* A UDP packet that is being read no longer tells its namespace. */
        const struct task_struct *task = as_pointer(bpf_get_current_task());
        net = BPF_CORE_READ(task, nsproxy, net_ns);
        device = find_device(net, look->in_ifindex);
    }
    if (!device || (!has_no_tracepoint(device) && (!look->net || net == packet->net)))
        return 0;
    packet->net = net;
    packet->ifindex = look->in_ifindex;
    tell_briefly(look, packet, DPS_HOOK_ENTERED,
                 key_of_device(look, device, probe_device(device), NULL));
    return 0;
}

static __always_inline bool has_entered_unseen(const struct look *look,
                                               const struct tracked *packet)
{
    return packet->hook == DPS_HOOK_RECEIVE && look->sighting.hook != DPS_HOOK_RECEIVE &&
           look->in_ifindex &&
           (look->in_ifindex != packet->ifindex || (look->net && look->net != packet->net));
}

static __always_inline __u32 hash_layers(const struct look *look)
{
    const struct dps_layers *layers = &look->sighting.layers;
    __u64 hash = mix((__u64)look->identity.source << 32 | look->identity.destination,
                     (__u64)layers->tunnel_id << 32 | layers->vlan << 16 | layers->dscp << 8 |
                         layers->inner.protocol);
    hash = mix(hash, layers->tunnel << 16 | layers->fragment << 8 | layers->is_opaque);
    if (layers->tunnel)
        hash = mix(hash, (__u64)hash_endpoint(layers->outer.source, 0) << 32 |
                             hash_endpoint(layers->outer.destination, 0));
    return hash | 1;
}

/* Adds the names that the hook has to give. */
__noinline int dpscope_complete(struct look *look)
{
    if (!look)
        return 0;
    struct dps_sighting *sighting = &look->sighting;
    __u8 hook = sighting->hook;
    if (look->device)
        sighting->device = key_of_device(
            look, look->device, look->device_hash ?: probe_device(look->device), look->qdisc);
    if (hook == DPS_HOOK_CONSUME || hook == DPS_HOOK_DROP)
        dpscope_describe_freeing(look);
    if (hook == DPS_HOOK_READ ||
        (hook == DPS_HOOK_CONSUME && sighting->flags & DPS_SIGHTING_UDP_QUEUED))
        dpscope_describe_process(&sighting->reader);
    if (is_at_socket(hook)) {
        __u64 *told = socket_at((__u64)look->sk);
        sighting->reader.socket_inode = inode_of(look->sk);
        if (*told != ((__u64)look->sk ^ (__u64)sighting->reader.socket_inode << 1))
            *told = (__u64)look->sk | 1;
    }
    return 0;
}

__noinline int dpscope_tell(struct look *look, struct tracked *packet)
{
    if (!look || !packet || !packet->id)
        return 0;
    struct dps_sighting *sighting = &look->sighting;
    dpscope_complete(look);
    sighting->id = packet->id;
    if (packet->traits & HAS_GAP)
        sighting->flags |= DPS_SIGHTING_AFTER_GAP;

    __u32 layers = sighting->hook == DPS_HOOK_STATE ? packet->layers : hash_layers(look);
    bool is_sent = layers != packet->layers           ? send_record(sighting, sizeof *sighting)
                   : sighting->hook > DPS_HOOK_UPCALL ? send_record(sighting, offset_of(layers))
                                                      : send_record(sighting, offset_of(freeing));
    packet->layers = layers;
    if (!is_sent)
        packet->traits |= HAS_GAP;
    return 0;
}

static __always_inline __u8 traits_of_driver(const struct look *look)
{
    __u32 kind = kind_of(look->device);
    if (look->ifindex == LOOPBACK_IFINDEX || kind == KIND('v', 'e', 't', 'h'))
        return 0;
    return !kind || kind == KIND('t', 'u', 'n', 0) || kind == KIND('d', 'u', 'm', 'm')
               ? IS_LEAVING
               : IS_STACKING;
}

static __always_inline void remember(struct recent_sighting *recent, const struct look *look,
                                     const struct tracked *packet)
{
    const struct dps_packet_flow *flow = &look->headers.flow;
    *recent = (struct recent_sighting){ *packet,        (__u64)look->skb,  look->sighting.slot,
                                        look->datagram, flow->source_port, flow->destination_port,
                                        flow->protocol };
}

/* Only TCP and UDP for one address give a packet to at most one socket, and uncloned. */
static __always_inline bool may_be_cloned_for_sockets(const struct dps_packet_flow *flow,
                                                      bool is_for_many)
{
    return flow->protocol != IPPROTO_TCP && (flow->protocol != IPPROTO_UDP || is_for_many) &&
           flow->known & DPS_PACKET_HAS_PROTOCOL;
}

/* Notes where the packet is now. */
__noinline int dpscope_advance(const struct look *look, struct tracked *packet, struct cpu *cpu)
{
    if (!look || !packet || !cpu)
        return 0;
    const struct dps_layers *layers = &look->sighting.layers;
    __u8 hook = packet->hook = look->sighting.hook;
    __u8 protocol = layers->tunnel ? layers->outer.protocol : layers->inner.protocol;
    packet->time_ns = look->sighting.time_ns;
    if (is_at_socket(hook))
        return 0;
    packet->identity = look->identity;
    packet->net = look->net;
    packet->ifindex = look->ifindex;
    packet->len = look->sighting.len;
    packet->traits = (packet->traits & HAS_GAP) | (layers->tunnel ? HAS_TUNNEL : 0) |
                     (layers->is_opaque ? IS_OPAQUE : 0) |
                     (protocol == IPPROTO_UDP || protocol == IPPROTO_ESP ? IS_WRAPPER : 0);

    if (hook == DPS_HOOK_TRANSMIT) {
        packet->traits |= traits_of_driver(look);
        if (packet->traits & IS_STACKING) {
            remember(&cpu->sent, look, packet);
            cpu->has_sent = true;
        }
    } else if (hook == DPS_HOOK_RECEIVE) {
        remember(&cpu->received, look, packet);
        cpu->has_received = true;
        if (!layers->tunnel && may_be_cloned_for_sockets(&layers->inner, look->is_for_many))
            await_clones(look, packet);
    } else if (look->qdisc) {
        const struct Qdisc *qdisc = look->qdisc;
        const struct Qdisc_ops *ops = BPF_CORE_READ(qdisc, ops);
        __u32 kind = 0;
        bpf_core_read(&kind, sizeof kind, &ops->id);
        if (kind == KIND('n', 'e', 't', 'e'))
            await_clones(look, packet);
    }
    return 0;
}

/* A token bucket, kept as the time at which it will be full again.  CPUs that race for it let a few
 * packets more through, which does no harm.  Half of the ring is for packets that are under way. */
static __always_inline bool has_capacity(__u64 now_ns)
{
    return dpscope_admission.due_ns <= now_ns + dpscope_burst_ns &&
           bpf_ringbuf_query(&dpscope_ring, BPF_RB_AVAIL_DATA) < DPS_FOLLOW_RING_BYTES / 2;
}

static __always_inline __u32 take_id(__u64 now_ns)
{
    __u64 due_ns = dpscope_admission.due_ns;
    dpscope_admission.due_ns = (due_ns > now_ns ? due_ns : now_ns) + dpscope_interval_ns;
    return (__u32)__sync_fetch_and_add(&dpscope_admission.last_id, 2) + 1;
}

/* Begins to follow a buffer, if it matches or comes from one that is followed.  Returns its slot.
 */
__noinline int dpscope_take_on(struct look *look, struct cpu *cpu)
{
    if (!look || !cpu)
        return NO_SLOT;
    struct dps_sighting *sighting = &look->sighting;
    struct tracked *packet = &look->newcomer;
    *packet = (struct tracked){ .origin = place_of(look) };
    sighting->lineage = dpscope_find_parent(look, cpu, packet);
    sighting->parent = packet->id;
    bool is_wanted = packet->id;
    if (sighting->lineage == DPS_KNOWN) {
        if (!look->matches || !dpscope_switches.admits)
            return NO_SLOT;
        sighting->lineage = DPS_MATCHED;
        if (sighting->hook == DPS_HOOK_TRANSMIT && dpscope_switches.is_starting)
            COUNT(under_way);
        else if (!(is_wanted = has_capacity(sighting->time_ns)))
            COUNT(sampled_out);
    }
    packet->id = is_wanted ? take_id(sighting->time_ns) : 0;
    packet->time_ns = sighting->time_ns;
    packet->layers = 0;
    packet->traits &= IS_OPAQUE;
    int slot = dpscope_take_slot((__u64)look->skb, packet);
    if (slot == NO_SLOT)
        COUNT(no_room);
    return slot;
}

/* Marks a packet whose headers are now those of a tunnel that hides the rest. */
static __always_inline void note_opacity(struct look *look, const struct tracked *packet)
{
    struct dps_layers *layers = &look->sighting.layers;
    __u8 protocol = layers->inner.protocol;
    bool is_unchanged = shares_a_layer(&packet->identity, &look->identity);
    layers->is_opaque =
        protocol == IPPROTO_ESP || (is_unchanged ? packet->traits & IS_OPAQUE
                                                 : packet->layers && protocol == IPPROTO_UDP &&
                                                       look->sighting.len > packet->len);
}

__noinline int dpscope_track(struct look *look)
{
    struct cpu *cpu = item_of(&dpscope_cpus, 0);
    if (!look || !cpu)
        return 0;
    struct dps_sighting *sighting = &look->sighting;
    __u64 tag = (__u64)look->skb;
    int slot = dpscope_find_slot(tag);
    struct tracked *packet = slot == NO_SLOT ? NULL : item_of(&dpscope_tracked, slot);
    sighting->time_ns = bpf_ktime_get_ns();
    dpscope_dissect(look, packet && packet->traits & HAS_TUNNEL);
    if (packet && !dpscope_is_same_packet(look, packet, cpu)) {
        tell_briefly(look, packet, DPS_HOOK_GONE, 0);
        release_slot(slot, tag);
        packet = NULL;
    }
    if (!packet) {
        slot = dpscope_take_on(look, cpu);
        packet = slot == NO_SLOT ? NULL : item_of(&dpscope_tracked, slot);
        if (!packet)
            return 0;
    } else if (has_entered_unseen(look, packet)) {
        dpscope_tell_entry(look, packet);
    }

    __u8 hook = sighting->hook;
    sighting->slot = slot;
    note_opacity(look, packet);
    if (hook == DPS_HOOK_CONSUME)
        dpscope_await_heirs(look, packet);
    dpscope_tell(look, packet);
    if (hook == DPS_HOOK_READ || hook == DPS_HOOK_CONSUME || hook == DPS_HOOK_DROP)
        release_slot(slot, tag);
    else
        dpscope_advance(look, packet, cpu);
    return 0;
}

/* A socket has taken a packet, and its tracepoint does not say which.  It is the one that this CPU
 * has just received, if that is still there and has the socket's ports. */
__noinline int dpscope_track_received(struct look *look, const struct cpu *cpu)
{
    if (!look || !cpu)
        return 0;
    const struct recent_sighting *received = &cpu->received;
    const struct sk_buff *skb = as_pointer(received->tag);
    struct tracked *packet = item_of(&dpscope_tracked, received->slot);
    if (!packet || *tag_of(received->slot) != received->tag || packet->hook != DPS_HOOK_RECEIVE ||
        packet->time_ns != received->packet.time_ns)
        return 0;
    look->in_ifindex = BPF_CORE_READ(skb, skb_iif);
    if (has_entered_unseen(look, packet))
        dpscope_tell_entry(look, packet);
    if (look->net != packet->net)
        return 0;
    packet->hook = DPS_HOOK_STATE;
    look->sighting.time_ns = bpf_ktime_get_ns();
    look->sighting.slot = received->slot;
    dpscope_tell(look, packet);
    return 0;
}
