/* The programs of the follow source.  They run for every packet of the host, so each first decides,
 * without a call, whether the packet is of any concern.  track.bpf.h does the rest. */
#include "source/follow/filter.bpf.h"
#include "source/follow/look.bpf.h"
#include "source/follow/track.bpf.h"

/* The kernel lets only programs with this licence read its memory. */
char licence[] SEC("license") = "GPL";

#define MAX_QUEUE_WALK 256

// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): libbpf's macro for bits covers all sizes.

static __always_inline bool matches(const struct sk_buff *skb, const struct frame *frame)
{
    enum verdict verdict = run_filter(skb, frame);
    if (verdict == UNJUDGED)
        COUNT(unjudged);
    return verdict == MATCH;
}

static __always_inline bool is_followed(const struct sk_buff *skb)
{
    return is_tagged(address_of(skb));
}

static __always_inline bool may_be_clone(const struct sk_buff *skb)
{
    return BPF_CORE_READ_BITFIELD(skb, cloned) && is_tagged((__u64)skb->head | TAG_OF_DATA);
}

/* Notes that this CPU sends something, or tries to.  Returns whether that may be a copy. */
static __always_inline bool note_sending(const struct sk_buff *skb)
{
    struct recent_work *cpu = item_of(&dpscope_cpus, 0);
    if (!cpu)
        return false;
    cpu->has_answered = true;
    return cpu->has_sent || may_be_copy_of_received(cpu, skb->skb_iif);
}

SEC("tp_btf/net_dev_queue")
int dpscope_queue(__u64 *arguments)
{
    const struct sk_buff *skb = as_pointer(arguments[0]);
    struct frame frame = frame_sent(skb);
    bool is_match = matches(skb, &frame), may_be_copy = note_sending(skb);
    if (!is_match && !is_followed(skb) && !is_awaited(DPS_AWAITED_ELSEWHERE) && !may_be_copy)
        return 0;
    struct look *look = look_at(DPS_HOOK_QUEUE, skb, &frame);
    if (!look)
        return 0;
    set_device(look, skb->dev);
    look->qdisc = find_qdisc(skb);
    look->matches = is_match;
    dpscope_track_queue(look);
    return 0;
}

SEC("tp_btf/net_dev_start_xmit")
int dpscope_transmit(__u64 *arguments)
{
    const struct sk_buff *skb = as_pointer(arguments[0]);
    bool is_queued = skb->dev->_tx->qdisc->enqueue;
    bool is_known =
        is_followed(skb) || is_awaited(DPS_AWAITED_FROM_QDISC) || (is_queued && may_be_clone(skb));
    bool is_early = is_queued && dpscope_switches.is_starting;
    if (!is_known && !is_early)
        return 0;
    struct frame frame = frame_sent(skb);
    bool is_match = is_early && run_filter(skb, &frame) == MATCH;
    struct look *look = is_known || is_match ? look_at(DPS_HOOK_TRANSMIT, skb, &frame) : NULL;
    if (!look)
        return 0;
    set_device(look, skb->dev);
    look->driver_traits = traits_of_driver(skb->dev);
    look->matches = is_match;
    dpscope_track_transmit(look);
    return 0;
}

SEC("tp_btf/netif_receive_skb")
int dpscope_receive(__u64 *arguments)
{
    const struct sk_buff *skb = as_pointer(arguments[0]);
    struct recent_work *cpu = item_of(&dpscope_cpus, 0);
    if (cpu)
        cpu->has_received = cpu->has_sent = cpu->has_answered = false;
    struct frame frame = frame_received(skb);
    bool is_match = matches(skb, &frame);
    if (!is_match && !is_followed(skb) && !is_awaited(DPS_AWAITED_ELSEWHERE))
        return 0;
    struct look *look = look_at(DPS_HOOK_RECEIVE, skb, &frame);
    if (!look)
        return 0;
    __u8 type = BPF_CORE_READ_BITFIELD(skb, pkt_type);
    set_device(look, skb->dev);
    look->is_for_many = type == PACKET_BROADCAST || type == PACKET_MULTICAST;
    look->matches = is_match;
    dpscope_track_receive(look);
    return 0;
}

/* An answer may have to wait for its neighbour. */
SEC("tp_btf/neigh_event_send_done")
int dpscope_neighbour(__u64 *arguments)
{
    struct recent_work *cpu = item_of(&dpscope_cpus, 0);
    if (cpu)
        cpu->has_answered = true;
    return 0;
}

static __always_inline bool may_be_kin(const struct sk_buff *skb)
{
    return skb->skb_iif && (is_awaited(DPS_AWAITED_ELSEWHERE) || may_be_clone(skb));
}

SEC("tp_btf/tcp_probe")
int dpscope_tcp(__u64 *arguments)
{
    const struct sk_buff *skb = as_pointer(arguments[1]);
    if (is_followed(skb))
        dpscope_track_tcp(look_at_arrival(DPS_HOOK_TCP, skb, as_pointer(arguments[0])));
    return 0;
}

static __always_inline void take_received(const struct sock *sk)
{
    const struct recent_work *cpu = item_of(&dpscope_cpus, 0);
    if (!cpu || !cpu->has_received || cpu->received.protocol != sk->sk_protocol)
        return;

    /* A connection that is closed has given up its port already. */
    __u16 port = sk->__sk_common.skc_num;
    if (port && port != cpu->received.destination_port)
        return;

    /* A listener changes its state for no packet. */
    __u16 peer = bpf_ntohs(sk->__sk_common.skc_dport);
    bool is_its = peer ? peer == cpu->received.source_port : sk->sk_protocol != IPPROTO_TCP;
    struct look *look = is_its ? begin_look(DPS_HOOK_STATE) : NULL;
    if (!look)
        return;
    set_socket(look, sk);
    dpscope_track_state(look, cpu);
}

/* Only established connections pass tcp_probe. */
SEC("tp_btf/inet_sock_set_state")
int dpscope_state(__u64 *arguments)
{
    take_received(as_pointer(arguments[0]));
    return 0;
}

/* Since Linux 6.3.  The packet is the last in the socket's queue, unless a reader was quicker. */
SEC("tp_btf/sk_data_ready")
int dpscope_socket(__u64 *arguments)
{
    const struct sock *sk = as_pointer(arguments[0]);
    if (!is_inet(sk) || sk->sk_protocol == IPPROTO_TCP)
        return 0;
    const struct sk_buff *skb = sk->sk_receive_queue.prev;
    if (address_of(skb) == address_of(&sk->sk_receive_queue)) {
        take_received(sk);
        return 0;
    }
    struct look *look =
        is_followed(skb) || may_be_kin(skb) ? look_at_arrival(DPS_HOOK_SOCKET, skb, sk) : NULL;
    if (!look)
        return 0;
    look->front = front_of(sk);
    dpscope_track_socket(look);
    return 0;
}

/* Since Linux 6.3.  The newest kernels pass no other tracepoint when a small UDP packet is read.
 * That is the one which was at the front of the queue, and no longer is. */
SEC("tp_btf/sock_recv_length")
int dpscope_reader(__u64 *arguments)
{
    const struct sock *sk = as_pointer(arguments[0]);
    struct reached_socket *socket = socket_at(address_of(sk));
    struct look *look = socket->address == address_of(sk) ? begin_look(DPS_HOOK_READER) : NULL;
    if (!look)
        return 0;
    set_socket(look, sk);
    look->front = socket->front;
    socket->front = front_of(sk);
    if (look->front && look->front != socket->front && (int)arguments[1] >= 0)
        dpscope_track_front(look);
    if (socket->told_inode != look->socket_inode) {
        look->sighting.hook = DPS_HOOK_READER;
        look->sighting.reader.socket_inode = socket->told_inode = look->socket_inode;
        dpscope_describe_process(&look->sighting.reader);
        send_record(&look->sighting, offset_of(layers));
    }
    return 0;
}

SEC("tp_btf/skb_copy_datagram_iovec")
int dpscope_read(__u64 *arguments)
{
    const struct sk_buff *skb = as_pointer(arguments[0]);
    const struct sock *sk = skb->sk;

    /* The clones that tcpdump reads are no deliveries. */
    if (!is_followed(skb) && !(may_be_kin(skb) && (!sk || is_inet(sk))))
        return 0;
    dpscope_track_read(look_at_arrival(DPS_HOOK_READ, skb, skb->skb_iif ? sk : NULL));
    return 0;
}

SEC("tp_btf/consume_skb")
int dpscope_consume(__u64 *arguments)
{
    const struct trace_event_raw_consume_skb *event = NULL;
    const struct sk_buff *skb = as_pointer(arguments[0]);
    if (!is_followed(skb) && !(has_udp_scratch(skb) && may_be_kin(skb)))
        return 0;
    struct look *look = look_at_arrival(DPS_HOOK_CONSUME, skb, NULL);
    if (!look)
        return 0;
    if (has_udp_scratch(skb))
        look->sighting.flags = DPS_SIGHTING_UDP_QUEUED;
    else if (is_device(skb->dev))
        look->net = skb->dev->nd_net.net;
    if (bpf_core_field_exists(event->location))
        look->location = arguments[1];
    dpscope_track_consume(look);
    return 0;
}

SEC("tp_btf/kfree_skb")
int dpscope_drop(__u64 *arguments)
{
    const struct trace_event_raw_kfree_skb *event = NULL;
    const struct sk_buff *skb = as_pointer(arguments[0]);
    const struct sock *sk = skb->sk;
    __u32 reason = 0;
    bool is_explained = false;
    if (bpf_core_field_exists(event->reason)) {
        reason = arguments[2];
        is_explained =
            reason != bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NOT_SPECIFIED);
    }

    /* The clones that a packet socket gets are no packets of their own. */
    bool is_tapped =
        BPF_CORE_READ_BITFIELD(skb, pkt_type) == PACKET_OUTGOING ||
        (skb->skb_iif && sk && sk->__sk_common.skc_family == AF_PACKET && !is_device(skb->dev));
    bool may_be_copy = note_sending(skb);
    struct frame frame = frame_anywhere(skb);
    bool is_match = !is_tapped && is_explained && !has_udp_scratch(skb) &&
                    !(skb->skb_iif && BPF_CORE_READ_BITFIELD(skb, cloned)) &&
                    run_filter(skb, &frame) == MATCH;
    if (!is_match && !is_followed(skb) &&
        (is_tapped ||
         !(is_awaited(DPS_AWAITED_FROM_QDISC) || is_awaited(DPS_AWAITED_ELSEWHERE) || may_be_copy)))
        return 0;
    struct look *look = look_at(DPS_HOOK_DROP, skb, &frame);
    if (!look)
        return 0;
    locate_drop(look, skb);
    look->location = arguments[1];
    look->reason = reason;
    look->matches = is_match;
    dpscope_track_drop(look);
    return 0;
}

// NOLINTEND(clang-analyzer-core.uninitialized.Assign)

/* This one is raw, as a module need not have BTF.  Its second argument is the packet. */
SEC("raw_tp/ovs_dp_upcall")
int dpscope_upcall(struct bpf_raw_tracepoint_args *context)
{
    int slot = dpscope_find_slot(context->args[1]);
    struct tracked *packet = packet_in(slot);
    struct look *look = packet ? item_of(&dpscope_looks, DPS_HOOK_UPCALL) : NULL;
    if (!look || is_at_socket(packet->hook) || packet->traits & IS_LEAVING)
        return 0;
    packet->hook = DPS_HOOK_UPCALL;
    packet->n_heirs = 0;
    *upcall_of(packet->identity.print) = slot;
    tell_briefly(look, packet, DPS_HOOK_UPCALL, 0);
    return 0;
}

/* Returns the inode if 'node' is the head of a queue of the UDP socket with this port. */
__noinline int dpscope_find_queue_owner(__u64 node, __u32 port)
{
    __u32 offsets[] = { bpf_core_field_offset(((struct sock *)0)->sk_receive_queue),
                        bpf_core_field_offset(((struct udp_sock *)0)->reader_queue) };
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const struct sock *sk = as_pointer(node - offsets[i]);
        if (BPF_CORE_READ(sk, __sk_common.skc_num) == port &&
            BPF_CORE_READ(sk, sk_protocol) == IPPROTO_UDP)
            return (int)inode_of(sk);
    }
    return 0;
}

/* No tracepoint: the source runs it for a packet that has not been heard of, to see whether it
 * waits in a socket.  The arguments are its slot, its id, and a port if the socket is to be found.
 */
SEC("raw_tp")
int dpscope_inspect(struct bpf_raw_tracepoint_args *context)
{
    __u32 slot = context->args[0], port = context->args[2];
    const struct tracked *packet = item_of(&dpscope_tracked, slot);
    const struct sk_buff *skb = as_pointer(*tag_of(slot));
    const struct sk_buff *before = BPF_CORE_READ(skb, prev);
    if (!packet || packet->id != context->args[1] || (__u64)skb & 7 || !skb ||
        BPF_CORE_READ(before, next) != skb || !BPF_CORE_READ(skb, skb_iif) ||
        (long)BPF_CORE_READ(skb, dev) <= 0)
        return 0;
    struct look *look = begin_look(DPS_HOOK_WAITING);
    if (!look)
        return 0;
    struct dps_sighting *sighting = &look->sighting;
    sighting->id = packet->id;
#pragma nounroll
    for (int i = 0; port && i < MAX_QUEUE_WALK; i++) {
        sighting->reader.socket_inode = dpscope_find_queue_owner((__u64)before, port);
        if (sighting->reader.socket_inode)
            break;
        before = BPF_CORE_READ(before, prev);
    }
    send_record(sighting, offset_of(layers));
    return 0;
}
