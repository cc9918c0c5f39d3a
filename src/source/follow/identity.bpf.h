/* Decides which packet a buffer holds: the one that it held before, a copy or a segment of another,
 * or a new one.
 *
 * An address alone does not tell, since TCP, UDP and GRO free buffers without a tracepoint, and the
 * next packet mostly gets the same one.  Nor does a fingerprint, since the datagrams of an IPv6
 * flow all look alike.  So both count, and also whether the packet could have got here from there.
 */
#pragma once

#include "source/follow/describe.bpf.h"
#include "source/follow/dissect.bpf.h"

#define MAX_SEGMENTS 512
#define MAX_TUNNEL_OVERHEAD 256

/* Copies are made within the call that sends their parent. */
#define COPYING_NS (20 * MS)

/* A line of heirs of which none has come for this long is given up. */
#define STALLED_NS (3000 * MS)

static __always_inline bool is_awaited(enum dps_heirs_place where)
{
    return dpscope_switches.n_awaited[where] > 0;
}

static __always_inline __u32 place_of(const struct look *look)
{
    return mix((__u64)look->net, (__u64)look->ifindex << 8 | look->sighting.hook);
}

static __always_inline bool shares_a_layer(const struct identity *a, const struct identity *b)
{
    return a->print == b->print || a->print == b->outer_print || a->outer_print == b->print ||
           (a->outer_print && a->outer_print == b->outer_print);
}

static __always_inline bool is_same_flow(const struct identity *a, const struct identity *b)
{
    return a->source == b->source && a->destination == b->destination;
}

/* Whether a tunnel that hides its inside has just wrapped or unwrapped the packet. */
static __always_inline bool is_transformed(const struct look *look, enum dps_hook hook,
                                           const struct tracked *packet)
{
    __u32 len = look->sighting.len;
    if (hook == DPS_HOOK_QUEUE)
        return packet->traits & IS_STACKING && len - packet->len - 1 < MAX_TUNNEL_OVERHEAD &&
               packet->identity.destination != look->identity.destination &&
               packet->origin != place_of(look);

    /* IPsec in transport mode passes what it has decrypted straight up to its protocol. */
    if (hook > DPS_HOOK_UPCALL)
        return packet->traits & IS_OPAQUE && packet->hook >= DPS_HOOK_RECEIVE &&
               look->in_ifindex == packet->ifindex;
    return hook == DPS_HOOK_RECEIVE && packet->hook == DPS_HOOK_RECEIVE &&
           packet->traits & IS_WRAPPER && look->net == packet->net &&
           packet->len - len - 1 < MAX_TUNNEL_OVERHEAD &&
           (packet->traits & IS_OPAQUE ||
            (look->frame.mac == UNSET_OFFSET && kind_of(look->device)));
}

static __always_inline bool is_at_same_interface(const struct look *look,
                                                 const struct tracked *packet)
{
    return packet->ifindex == look->ifindex && packet->net == look->net;
}

/* Whether a packet can have got from its last sighting to this one. */
static __always_inline bool can_get_here(const struct look *look, enum dps_hook hook,
                                         const struct tracked *packet)
{
    /* A driver that is busy gets the packet again.  But behind a veth, GRO frees buffers unseen,
     * and the next segments get them. */
    if (hook == DPS_HOOK_TRANSMIT)
        return is_at_same_interface(look, packet) &&
               (packet->hook == DPS_HOOK_QUEUE ||
                (packet->hook == DPS_HOOK_TRANSMIT &&
                 (packet->traits & IS_LEAVING || !is_awaited(DPS_AWAITED_FROM_QDISC))));
    if (hook <= DPS_HOOK_RECEIVE && (is_at_socket(packet->hook) || packet->traits & IS_LEAVING))
        return false;
    if (hook == DPS_HOOK_RECEIVE)
        return true;
    if (hook == DPS_HOOK_QUEUE && packet->hook <= DPS_HOOK_TRANSMIT)
        return packet->traits & IS_STACKING;

    /* What has come in keeps the index of its interface, and what a socket has made has none. */
    return look->in_ifindex ||
           !(is_at_socket(packet->hook) || (packet->hook == DPS_HOOK_RECEIVE && look->sk));
}

static __always_inline bool is_same_packet(const struct look *look, enum dps_hook hook,
                                           const struct tracked *packet,
                                           const struct recent_work *cpu)
{
    if (!can_get_here(look, hook, packet))
        return false;

    /* Nothing else has come in on this CPU since, so it may have been rewritten in any way. */
    if (hook == DPS_HOOK_QUEUE && packet->hook == DPS_HOOK_RECEIVE && cpu->has_received &&
        cpu->received.tag == (__u64)look->skb && look->in_ifindex == packet->ifindex &&
        look->sighting.layers.fragment == DPS_WHOLE &&
        look->sighting.len <= packet->len + MAX_TUNNEL_OVERHEAD)
        return true;
    if (!shares_a_layer(&packet->identity, &look->identity))
        return is_transformed(look, hook, packet);
    return hook != DPS_HOOK_RECEIVE || packet->hook != DPS_HOOK_RECEIVE ||
           !is_at_same_interface(look, packet);
}

/* Like packets may be awaited at several stages of their way at once, so heirs are told apart by
 * the 'stage' of their parent, which is the hook of its last sighting. */
static __always_inline __u64 tag_of_heir(__u32 print, enum dps_hook stage)
{
    return (__u64)print << 8 | stage << 4 | TAG_OF_HEIR;
}

static __always_inline __u64 tag_of_turn(__u64 first_tag, __u32 turn)
{
    return first_tag | (__u64)turn << 40 | 1 << 7;
}

/* The datagrams of an IPv6 flow all have one fingerprint, and more of them may be awaited than a
 * bucket holds.  So only the first has that tag, and it gives numbered turns to those behind it. */
static __always_inline bool line_up(struct tracked *heir, bool is_tcp)
{
    __u64 tag = tag_of_heir(heir->identity.print, heir->hook);
    int slot = dpscope_find_slot(tag);
    struct tracked *first = packet_in(slot);

    /* A segment that GRO has merged after its reassembly never comes, but it may be sent again. */
    if (first && first->time_ns + STALLED_NS > heir->time_ns &&
        !(is_tcp && first->hook == DPS_HOOK_RECEIVE))
        tag = tag_of_turn(tag, __sync_fetch_and_add(&first->end_turn, 1));
    else if (first)
        release_slot(slot, tag);

    /* A new line must not take over the turns of one that has been given up. */
    heir->next_turn = heir->end_turn = heir->time_ns >> 10;
    return dpscope_take_slot(tag, heir) != NO_SLOT;
}

static __always_inline void count_awaited(enum dps_hook stage, __s64 change, __u64 now_ns)
{
    __u32 where = below(stage == DPS_HOOK_QUEUE ? DPS_AWAITED_FROM_QDISC : DPS_AWAITED_ELSEWHERE,
                        DPS_N_AWAITED);
    __sync_fetch_and_add(&dpscope_switches.n_awaited[where], change);
    dpscope_switches.awaited_ns[where] = now_ns;
}

/* Awaits the segment 'index' of the buffer in 'look'.  Returns how many that has covered. */
__noinline int dpscope_await_segment(const struct look *look, struct tracked *heir, __u32 index)
{
    if (!look || !heir)
        return 0;
    const struct dps_packet_flow *flow = &look->headers.flow;
    __u32 n_segments = look->sighting.segments, before = index * look->segment_bytes;
    __u32 datagram = look->datagram, first = look->first;
    heir->n_heirs = 1;
    if (flow->protocol == IPPROTO_TCP)
        first += before;
    else if (flow->ethertype == ETH_P_IP)
        datagram = (datagram + index) & 0xffff;
    else if (index + 1 < n_segments)
        heir->n_heirs = n_segments - 1 - index;
    if (flow->protocol == IPPROTO_UDP && index && index + 1 == n_segments)
        first = look->sighting.data_bytes - before + UDP_HEADER_BYTES;
    heir->identity.print = make_print(flow->protocol, datagram, first, look->second);
    if (line_up(heir, flow->protocol == IPPROTO_TCP))
        count_awaited(heir->hook, heir->n_heirs, heir->time_ns);
    return heir->n_heirs;
}

/* A buffer that is consumed on its way has been segmented, reassembled, copied or passed to
 * ovs-vswitchd.  What goes on in its place has another address, and is awaited by fingerprint. */
__noinline int dpscope_await_heirs(struct look *look, const struct tracked *packet)
{
    if (!look || !packet || packet->traits & IS_LEAVING || is_at_socket(packet->hook) ||
        look->sighting.flags & DPS_SIGHTING_UDP_QUEUED)
        return 0;
    __u32 n_heirs = look->sighting.segments;
    if (n_heirs > MAX_SEGMENTS || (packet->hook == DPS_HOOK_RECEIVE && n_heirs == 1 &&
                                   look->sighting.layers.fragment != DPS_FIRST_FRAGMENT))
        return 0;

    /* A tunnel frees its packet after it has sent the fragments, which were taken for copies. */
    if (n_heirs == 1 && packet->traits & HAS_COPIES)
        return 0;
    struct tracked heir = *packet;
    heir.identity = look->identity;
    heir.traits |= n_heirs > 1 ? IS_SEGMENT : 0;
    heir.time_ns = look->sighting.time_ns;
    look->sighting.n_heirs = n_heirs;

    /* The verifier would follow each value of a counter on the stack. */
    volatile __u32 *done = &look->n_awaited;
    *done = packet->hook == DPS_HOOK_UPCALL ? packet->n_heirs : 0;
#pragma nounroll
    for (__u32 turn = 0; turn < MAX_SEGMENTS && *done < look->sighting.n_heirs; turn++)
        *done += dpscope_await_segment(look, &heir, *done);
    return 0;
}

static __always_inline bool has_strong_print(const struct look *look)
{
    return look->headers.flow.protocol == IPPROTO_TCP || look->datagram;
}

/* NAT may lie between a parent and its heir, unless the fingerprint is too weak to do without. */
static __always_inline bool is_related(const struct look *look, const struct identity *parent)
{
    return parent->print == look->identity.print &&
           (is_same_flow(parent, &look->identity) ||
            (has_strong_print(look) && (parent->source == look->identity.source ||
                                        parent->destination == look->identity.destination)));
}

static __always_inline bool is_heir(const struct look *look, const struct tracked *heir)
{
    if (heir->origin == place_of(look) ||
        (look->sighting.hook == DPS_HOOK_TRANSMIT && !is_at_same_interface(look, heir)) ||
        (heir->hook == DPS_HOOK_RECEIVE && look->sighting.hook <= DPS_HOOK_RECEIVE &&
         heir->net != look->net))
        return false;

    /* What has got to its protocol is no heir of a packet that was on its way out, but its twin. */
    if (heir->hook != DPS_HOOK_RECEIVE && look->sighting.flags & DPS_SIGHTING_PAST_IP)
        return false;

    /* Segments are past NAT, and their ids may run on into those of the socket's other flows. */
    if (heir->hook != DPS_HOOK_UPCALL)
        return heir->traits & IS_SEGMENT ? is_same_flow(&heir->identity, &look->identity)
                                         : is_related(look, &heir->identity);

    /* What ovs-vswitchd hands back has come from nowhere, and both its ends may have changed. */
    return !look->sk && !look->in_ifindex &&
           (has_strong_print(look) || is_same_flow(&heir->identity, &look->identity));
}

/* Sets 'parent' if the buffer is the next in its line. */
__noinline int dpscope_claim_heir(const struct look *look, struct tracked *parent, __u32 stage)
{
    if (!look || !parent)
        return false;
    __u64 first_tag = tag_of_heir(look->identity.print, stage);
    int first_slot = dpscope_find_slot(first_tag), slot = first_slot;
    struct tracked *first = packet_in(first_slot);
    if (!first)
        return false;
    __u64 tag = tag_of_turn(first_tag, first->next_turn);
    if (!first->n_heirs)
        slot = dpscope_find_slot(tag);
    struct tracked *heir = packet_in(slot);
    if (heir) {
        if (!is_heir(look, heir))
            return false;
        *parent = *heir;
        heir->n_heirs--;
        first->time_ns = look->sighting.time_ns;
        count_awaited(stage, -1, look->sighting.time_ns);
    }
    if (slot != first_slot && (!heir || !heir->n_heirs)) {
        first->next_turn++;
        release_slot(slot, tag);
    }
    if (!first->n_heirs && first->next_turn == (__u32)first->end_turn)
        release_slot(first_slot, first_tag);
    return heir != NULL;
}

static __always_inline __u32 *upcall_of(__u32 print)
{
    return &dpscope_upcalls[below(print >> 1, 1 << UPCALL_BITS)];
}

/* ovs-vswitchd runs on another CPU, and may hand a packet back before the kernel has freed it.  The
 * parent's 'n_heirs' then says that its first heir is not to be awaited. */
__noinline int dpscope_claim_early_heir(const struct look *look, struct tracked *parent)
{
    if (!look || !parent)
        return false;
    __u32 slot = *upcall_of(look->identity.print);
    __u64 tag = *tag_of(slot);
    struct tracked *packet = item_of(&dpscope_tracked, slot);
    if (!packet || !tag || tag & 7 || packet->hook != DPS_HOOK_UPCALL || packet->n_heirs ||
        packet->identity.print != look->identity.print || !is_heir(look, packet))
        return false;
    packet->n_heirs = 1;
    *parent = *packet;
    return true;
}

/* Tries the stages from which an heir can get to this hook without passing another. */
static __always_inline bool claim_heir(const struct look *look, enum dps_hook hook,
                                       struct tracked *parent)
{
    if ((hook == DPS_HOOK_TRANSMIT || hook == DPS_HOOK_DROP) &&
        is_awaited(DPS_AWAITED_FROM_QDISC) && dpscope_claim_heir(look, parent, DPS_HOOK_QUEUE))
        return true;
    if (hook == DPS_HOOK_TRANSMIT || !is_awaited(DPS_AWAITED_ELSEWHERE))
        return false;
    if ((hook <= DPS_HOOK_RECEIVE || hook == DPS_HOOK_DROP) &&
        (dpscope_claim_heir(look, parent, DPS_HOOK_TRANSMIT) ||
         dpscope_claim_heir(look, parent, DPS_HOOK_UPCALL)))
        return true;
    return dpscope_claim_heir(look, parent, DPS_HOOK_RECEIVE);
}

/* Notes the packet under the address of its data, so that its clones are known. */
static __always_inline void await_clones(const struct look *look, const struct tracked *packet)
{
    __u64 tag = (__u64)look->frame.head | TAG_OF_DATA;
    int slot = dpscope_find_slot(tag);
    if (slot != NO_SLOT)
        release_slot(slot, tag);
    dpscope_take_slot(tag, packet);
}

static __always_inline bool is_clone(const struct look *look, struct tracked *parent)
{
    const struct tracked *original =
        packet_in(dpscope_find_slot((__u64)look->frame.head | TAG_OF_DATA));
    if (!original || !is_related(look, &original->identity) ||
        (original->hook == DPS_HOOK_QUEUE) != (look->sighting.hook == DPS_HOOK_TRANSMIT))
        return false;
    *parent = *original;
    return true;
}

static __always_inline bool is_copy_of(const struct look *look, enum dps_hook hook,
                                       const struct recent_sighting *recent)
{
    const struct identity *parent = &recent->packet.identity;

    /* Reassembly clones a fragment only to swap it for the first. */
    if (look->sighting.layers.fragment == DPS_LATER_FRAGMENT)
        return hook == DPS_HOOK_QUEUE && look->datagram == recent->datagram &&
               look->headers.flow.protocol == recent->protocol;
    return recent->packet.hook == DPS_HOOK_RECEIVE ? shares_a_layer(parent, &look->identity)
                                                   : is_related(look, parent);
}

static __always_inline bool is_handing_back(const struct recent_work *cpu)
{
    return cpu->has_received && cpu->received.packet.hook == DPS_HOOK_UPCALL;
}

/* A copy keeps the index of the interface by which its original came in, but for a packet that
 * ovs-vswitchd has handed back, which has none. */
static __always_inline bool may_be_copy_of_received(const struct recent_work *cpu, __u32 in_ifindex)
{
    return (cpu->has_received && in_ifindex) || is_handing_back(cpu);
}

static __always_inline enum dps_lineage find_original(const struct look *look, enum dps_hook hook,
                                                      struct recent_work *cpu,
                                                      struct tracked *parent)
{
    __u64 now_ns = look->sighting.time_ns;
    cpu->has_sent &= now_ns < cpu->sent.packet.time_ns + COPYING_NS;
    cpu->has_received &= now_ns < cpu->received.packet.time_ns + COPYING_NS;
    if (may_be_copy_of_received(cpu, look->in_ifindex) &&
        cpu->received.packet.origin != place_of(look) && is_copy_of(look, hook, &cpu->received)) {
        *parent = cpu->received.packet;
        return DPS_COPY_OF_RECEIVED;
    }
    if (cpu->has_sent && cpu->sent.packet.origin != place_of(look) &&
        is_copy_of(look, hook, &cpu->sent)) {
        struct tracked *original = item_of(&dpscope_tracked, cpu->sent.slot);
        if (original && original->time_ns == cpu->sent.packet.time_ns)
            original->traits |= HAS_COPIES;
        *parent = cpu->sent.packet;
        return DPS_COPY_OF_SENT;
    }
    return DPS_KNOWN;
}

/* For a buffer that is not followed: returns its lineage and sets 'parent', or returns DPS_KNOWN.
 */
static __always_inline enum dps_lineage find_parent(const struct look *look, enum dps_hook hook,
                                                    struct recent_work *cpu, struct tracked *parent)
{
    /* The second output of a packet that was handed back must not take the turn of the next. */
    if (hook == DPS_HOOK_QUEUE && is_handing_back(cpu) && cpu->first_output == place_of(look))
        cpu->has_received = false;
    bool is_second_output = hook == DPS_HOOK_QUEUE && is_handing_back(cpu) && !look->sk &&
                            is_copy_of(look, hook, &cpu->received) &&
                            look->sighting.time_ns < cpu->received.packet.time_ns + COPYING_NS;
    bool may_be_handed_back = hook == DPS_HOOK_QUEUE || hook == DPS_HOOK_RECEIVE;
    if (!is_second_output && (claim_heir(look, hook, parent) ||
                              (may_be_handed_back && dpscope_claim_early_heir(look, parent))))
        return DPS_HEIR;
    if (hook == DPS_HOOK_QUEUE || hook == DPS_HOOK_DROP)
        return find_original(look, hook, cpu, parent);
    return hook != DPS_HOOK_RECEIVE && look->is_cloned && is_clone(look, parent) ? DPS_CLONE
                                                                                 : DPS_KNOWN;
}
