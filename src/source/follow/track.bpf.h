/* What follow.bpf.c does with a buffer that is followed, or that may be one to follow.
 *
 * Each program has its own copy of all that it calls, and the verifier's time is most of the start.
 * So the hook is a constant here, and the compiler leaves out what it has no use for. */
#pragma once

#include "source/follow/identity.bpf.h"
#include "source/follow/tell.bpf.h"

#define LOOPBACK_INDEX 1
#define SECOND_BITS 30
#define CROWDED_SECONDS 30

static __always_inline void remember(struct recent_sighting *recent, const struct look *look,
                                     const struct tracked *packet)
{
    const struct dps_packet_flow *flow = &look->headers.flow;
    recent->packet = *packet;
    recent->tag = (__u64)look->skb;
    recent->slot = look->sighting.slot;
    recent->datagram = look->datagram;
    recent->source_port = flow->source_port;
    recent->destination_port = flow->destination_port;
    recent->protocol = flow->protocol;
}

/* Only TCP and UDP for one address give a packet to at most one socket, and uncloned. */
static __always_inline bool may_be_cloned_for_sockets(const struct dps_packet_flow *flow,
                                                      bool is_for_many)
{
    return flow->protocol != IPPROTO_TCP && (flow->protocol != IPPROTO_UDP || is_for_many) &&
           flow->known & DPS_PACKET_HAS_PROTOCOL;
}

/* Notes where the packet is now. */
static __always_inline void advance(const struct look *look, enum dps_hook hook,
                                    struct tracked *packet, struct recent_work *cpu)
{
    const struct dps_layers *layers = &look->sighting.layers;
    __u8 protocol = layers->tunnel ? layers->outer.protocol : layers->inner.protocol;
    packet->hook = hook;
    packet->time_ns = look->sighting.time_ns;
    if (is_at_socket(hook))
        return;
    packet->identity = look->identity;
    packet->net = look->net;
    packet->ifindex = look->ifindex;
    packet->len = look->sighting.len;
    packet->traits = (packet->traits & HAS_GAP) | (layers->tunnel ? HAS_TUNNEL : 0) |
                     (layers->is_opaque ? IS_OPAQUE : 0) |
                     (protocol == IPPROTO_UDP || protocol == IPPROTO_ESP ? IS_WRAPPER : 0);

    if (hook == DPS_HOOK_TRANSMIT) {
        packet->traits |= look->driver_traits;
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
}

/* A token bucket, kept as the time at which it will be full again.  CPUs that race for it let a few
 * packets more through, which does no harm.  Half of the ring is for packets that are under way. */
static __always_inline bool has_capacity(__u64 now_ns)
{
    return dpscope_admission.due_ns <= now_ns + dpscope_burst_ns &&
           bpf_ringbuf_query(&dpscope_ring, BPF_RB_AVAIL_DATA) < DPS_FOLLOW_RING_BYTES / 2;
}

/* Whether the token bucket is all but empty. */
static __always_inline bool is_sampling(__u64 now_ns)
{
    return dpscope_admission.due_ns > now_ns + dpscope_burst_ns - dpscope_burst_ns / 16;
}

static __always_inline __u32 take_id(__u64 now_ns)
{
    __u64 due_ns = dpscope_admission.due_ns;
    dpscope_admission.due_ns = (due_ns > now_ns ? due_ns : now_ns) + dpscope_interval_ns;
    return (__u32)__sync_fetch_and_add(&dpscope_admission.last_id, 2) + 1;
}

/* Whether the packet may have passed a tracepoint before this one. */
static __always_inline bool may_be_midway(const struct look *look, enum dps_hook hook)
{
    if (hook != DPS_HOOK_RECEIVE)
        return hook != DPS_HOOK_QUEUE || look->in_ifindex;
    __u32 kind = kind_of(look->device);
    return kind ? kind != KIND('t', 'u', 'n', 0) : look->ifindex == LOOPBACK_INDEX;
}

/* Begins to follow a buffer, if it matches or comes from one that is followed.  Returns its slot.
 */
static __always_inline int take_on(struct look *look, enum dps_hook hook, struct recent_work *cpu)
{
    struct dps_sighting *sighting = &look->sighting;
    struct tracked *packet = &look->newcomer;
    *packet = (struct tracked){ .origin = place_of(look) };
    sighting->lineage = find_parent(look, hook, cpu, packet);
    sighting->parent = packet->id;
    if (hook == DPS_HOOK_QUEUE && sighting->lineage == DPS_HEIR &&
        packet->hook == DPS_HOOK_UPCALL) {
        /* It has come back from ovs-vswitchd, whose actions may send it to more ports. */
        remember(&cpu->received, look, packet);
        cpu->received.packet.time_ns = sighting->time_ns;
        cpu->first_output = place_of(look);
        cpu->has_received = true;
    }
    bool is_wanted = packet->id;
    __u32 *crowded_until = &dpscope_crowded_until[bucket_of((__u64)look->skb)];
    if (sighting->lineage == DPS_KNOWN) {
        if ((hook > DPS_HOOK_RECEIVE && hook != DPS_HOOK_DROP) || !look->matches ||
            !dpscope_switches.admits)
            return NO_SLOT;
        sighting->lineage = DPS_MATCHED;

        /* A packet that found no room at its start must not be counted again, with half a path. */
        if (*crowded_until > sighting->time_ns >> SECOND_BITS && may_be_midway(look, hook))
            COUNT(no_room);
        else if (hook == DPS_HOOK_TRANSMIT && dpscope_switches.is_starting)
            COUNT(under_way);
        else if (!(is_wanted = has_capacity(sighting->time_ns)))
            COUNT(sampled_out);
    }
    if (is_sampling(sighting->time_ns))
        sighting->flags |= DPS_SIGHTING_IN_SAMPLE;
    packet->id = is_wanted ? take_id(sighting->time_ns) : 0;
    packet->time_ns = sighting->time_ns;
    packet->layers = 0;
    packet->traits &= IS_OPAQUE;
    int slot = dpscope_take_slot((__u64)look->skb, packet);
    if (slot != NO_SLOT)
        return slot;
    *crowded_until = (sighting->time_ns >> SECOND_BITS) + CROWDED_SECONDS;
    if (is_wanted && sighting->lineage == DPS_MATCHED)
        COUNT(sampled_out);
    else if (is_wanted)
        COUNT(no_room);
    return NO_SLOT;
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

/* Most sightings of a flood are of packets that are left out, and a packet that leaves its queue is
 * as it went in.  Returns whether that has been all. */
static __always_inline bool track_quickly(struct look *look, enum dps_hook hook,
                                          struct tracked *packet, __u32 slot)
{
    if (hook == DPS_HOOK_TRANSMIT) {
        if (packet->hook != DPS_HOOK_QUEUE || look->driver_traits & IS_STACKING ||
            !is_at_same_interface(look, packet) ||
            packet->len != look->frame.end - look->frame.network)
            return false;
        packet->hook = hook;
        packet->traits |= look->driver_traits;
        look->sighting.slot = slot;
        if (packet->id)
            look->sighting.time_ns = packet->time_ns = bpf_ktime_get_ns();
        tell(look, hook, packet, false);
        return true;
    }
    if (packet->id)
        return false;
    if (is_at_socket(hook))
        packet->hook = hook;
    else if (hook == DPS_HOOK_READ || (hook == DPS_HOOK_CONSUME &&
                                       (is_at_socket(packet->hook) || packet->traits & IS_LEAVING ||
                                        look->sighting.flags & DPS_SIGHTING_UDP_QUEUED)))
        release_slot(slot, (__u64)look->skb);
    else
        return false;
    return true;
}

/* A listener consumes a SYN whether it answers or has no room for it. */
static __always_inline void note_answer(struct look *look, struct recent_work *cpu)
{
    if (look->sighting.layers.inner.message != DPS_PACKET_SYN)
        return;
    if (!cpu->has_answered)
        look->sighting.flags |= DPS_SIGHTING_UNANSWERED;
    cpu->has_answered = false;
}

static __always_inline int track(struct look *look, enum dps_hook hook)
{
    if (!look)
        return 0;
    struct dps_sighting *sighting = &look->sighting;
    __u64 tag = (__u64)look->skb;
    int slot = dpscope_find_slot(tag);
    struct tracked *packet = packet_in(slot);
    struct recent_work *cpu = item_of(&dpscope_cpus, 0);
    if (!cpu || (packet && track_quickly(look, hook, packet, slot)))
        return 0;
    sighting->time_ns = bpf_ktime_get_ns();
    dissect(look, hook, packet && packet->traits & HAS_TUNNEL);
    if (packet && !is_same_packet(look, hook, packet, cpu)) {
        tell_briefly(look, packet, DPS_HOOK_GONE, 0);
        release_slot(slot, tag);
        packet = NULL;
    }
    if (!packet) {
        slot = hook == DPS_HOOK_TCP ? NO_SLOT : take_on(look, hook, cpu);
        packet = packet_in(slot);
        if (!packet)
            return 0;
    } else if (hook != DPS_HOOK_TRANSMIT && hook != DPS_HOOK_RECEIVE && packet->id &&
               has_entered_unseen(look, packet)) {
        dpscope_tell_entry(look, packet);
    }

    sighting->slot = slot;
    note_opacity(look, packet);
    if (hook == DPS_HOOK_CONSUME) {
        dpscope_await_heirs(look, packet);
        note_answer(look, cpu);
    }
    tell(look, hook, packet, true);
    if (hook == DPS_HOOK_READ || hook == DPS_HOOK_CONSUME || hook == DPS_HOOK_DROP)
        release_slot(slot, tag);
    else
        advance(look, hook, packet, cpu);
    return 0;
}

/* These are global so that the verifier checks each once, and not for each path through the filter.
 */
#define TRACKER(name, hook)                \
    __noinline int name(struct look *look) \
    {                                      \
        return track(look, hook);          \
    }
TRACKER(dpscope_track_queue, DPS_HOOK_QUEUE)
TRACKER(dpscope_track_transmit, DPS_HOOK_TRANSMIT)
TRACKER(dpscope_track_receive, DPS_HOOK_RECEIVE)
TRACKER(dpscope_track_socket, DPS_HOOK_SOCKET)
TRACKER(dpscope_track_tcp, DPS_HOOK_TCP)
TRACKER(dpscope_track_read, DPS_HOOK_READ)
TRACKER(dpscope_track_consume, DPS_HOOK_CONSUME)
TRACKER(dpscope_track_drop, DPS_HOOK_DROP)

/* A socket has taken a packet, and its tracepoint does not say which.  It is the one that this CPU
 * has just received, if that is still there and has the socket's ports. */
__noinline int dpscope_track_state(struct look *look, const struct recent_work *cpu)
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
    tell(look, DPS_HOOK_STATE, packet, false);
    return 0;
}

/* The packet at the front of a UDP socket's queue has been read.  Its buffer has been freed, and
 * another CPU may at any moment put the next packet into it and into its slot.  So this works on a
 * copy, and leaves the slot to whoever needs it. */
__noinline int dpscope_track_front(struct look *look)
{
    const struct tracked *shared = look ? packet_in(dpscope_find_slot(look->front)) : NULL;
    if (!shared)
        return 0;
    struct tracked *packet = &look->newcomer;
    *packet = *shared;
    if (packet->hook != DPS_HOOK_SOCKET)
        return 0;
    look->sighting.hook = DPS_HOOK_READ;
    look->sighting.time_ns = bpf_ktime_get_ns();
    tell(look, DPS_HOOK_READ, packet, false);
    return 0;
}
