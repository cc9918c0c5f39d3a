/* Copies what is needed of an skb, its device and its socket into a look.  Only a tracepoint's own
 * program has typed pointers, through which a load is one instruction, so all of this is inlined.
 */
#pragma once

#include "source/follow/describe.bpf.h"

// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): libbpf's macro for bits covers all sizes.

static __always_inline struct look *begin_look(enum dps_hook hook)
{
    struct look *look = item_of(&dpscope_looks, hook);
    if (look) {
        __builtin_memset(look, 0, __builtin_offsetof(struct look, headers));
        __builtin_memset(&look->sighting, 0, sizeof look->sighting);
        look->sighting.hook = hook;
    }
    return look;
}

static __always_inline struct look *look_at(enum dps_hook hook, const struct sk_buff *skb,
                                            const struct frame *frame)
{
    struct look *look = begin_look(hook);
    if (!look)
        return NULL;
    look->skb = skb;
    look->sk = skb->sk;
    look->frame = *frame;
    look->data = skb->data - frame->head;
    look->shared_info = skb->end;
    look->inner_network = skb->inner_network_header;
    look->in_ifindex = skb->skb_iif;
    look->is_cloned = BPF_CORE_READ_BITFIELD(skb, cloned);
    look->is_encapsulated = BPF_CORE_READ_BITFIELD(skb, encapsulation);
    if (hook <= DPS_HOOK_RECEIVE && has_vlan_tag(skb))
        look->sighting.layers.vlan = DPS_HAS_VLAN | (skb->vlan_tci & 0xfff);
    return look;
}

static __always_inline void set_device(struct look *look, const struct net_device *device)
{
    const struct net *net = device->nd_net.net;
    look->device = device;
    look->net = net;
    look->ifindex = device->ifindex;
    look->device_hash = hash_device(net->net_cookie, device->ifindex, (const __u32 *)device->name,
                                    BPF_CORE_READ_BITFIELD(device, priv_flags));
}

static __always_inline bool is_inet(const struct sock *sk)
{
    __u16 family = sk->__sk_common.skc_family;
    return family == AF_INET || family == AF_INET6;
}

static __always_inline void set_socket(struct look *look, const struct sock *sk)
{
    look->sk = sk;
    look->net = sk->__sk_common.skc_net.net;
    look->socket_inode = sk->sk_socket->file->f_inode->i_ino;
}

/* The skb that a UDP socket's next read will get, or 0. */
static __always_inline __u64 front_of(const struct sock *sk)
{
    if (sk->sk_protocol != IPPROTO_UDP || !is_inet(sk))
        return 0;
    const struct udp_sock *udp = as_pointer(address_of(sk));
    __u64 front = (__u64)BPF_CORE_READ(udp, reader_queue.next);
    if (front != (__u64)&udp->reader_queue)
        return front;
    front = address_of(sk->sk_receive_queue.next);
    return front == address_of(&sk->sk_receive_queue) ? 0 : front;
}

static __always_inline __u8 traits_of_driver(const struct net_device *device)
{
    const struct rtnl_link_ops *ops = device->rtnl_link_ops;
    if (!ops)
        return device->type == ARPHRD_LOOPBACK ? 0 : IS_LEAVING;
    __be32 word __attribute__((aligned(8))) = 0;
    read_words(&word, 1, (const void *)ops->kind, dpscope_has_cast);
    return word == KIND('v', 'e', 't', 'h')                                     ? 0
           : word == KIND('t', 'u', 'n', 0) || word == KIND('d', 'u', 'm', 'm') ? IS_LEAVING
                                                                                : IS_STACKING;
}

/* The qdisc of the packet's transmit queue, or NULL if it goes straight to the driver. */
static __always_inline const struct Qdisc *find_qdisc(const struct sk_buff *skb)
{
    const struct netdev_queue *queue = skb->dev->_tx;
    if (!queue->qdisc->enqueue && !skb->queue_mapping)
        return NULL;
    queue = as_pointer(address_of(queue) +
                       (__u64)skb->queue_mapping * bpf_core_type_size(struct netdev_queue));
    const struct Qdisc *qdisc = BPF_CORE_READ(queue, qdisc);
    return BPF_CORE_READ(qdisc, enqueue) ? qdisc : NULL;
}

/* For a buffer that has left the interfaces behind.  'sk' is the socket that has it, or NULL. */
static __always_inline struct look *look_at_arrival(enum dps_hook hook, const struct sk_buff *skb,
                                                    const struct sock *sk)
{
    struct frame frame = frame_anywhere(skb);
    struct look *look = look_at(hook, skb, &frame);
    if (look && sk)
        set_socket(look, sk);
    return look;
}

/* UDP keeps the packet's sizes in the place of its device while it is in a socket's queue. */
static __always_inline bool has_udp_scratch(const struct sk_buff *skb)
{
    return (long)address_of(skb->dev) > 0 && !skb->sk;
}

/* A packet that is dropped before it has a device may have a route or a socket. */
static __always_inline void locate_drop(struct look *look, const struct sk_buff *skb)
{
    const struct dst_entry *route = as_pointer(skb->_skb_refdst & ~SKB_DST_NOREF);
    const struct sock *sk = skb->sk;
    if (is_device(skb->dev)) {
        set_device(look, skb->dev);
    } else if (has_udp_scratch(skb)) {
        look->sighting.flags = DPS_SIGHTING_UDP_QUEUED;
    } else if (!skb->skb_iif && route) {
        look->device = BPF_CORE_READ(route, dev);
    } else if (!skb->skb_iif && sk) {
        look->device = sk->__sk_common.skc_net.net->loopback_dev;
        look->sighting.flags = DPS_SIGHTING_NETNS_ONLY;
    }
}

// NOLINTEND(clang-analyzer-core.uninitialized.Assign)
