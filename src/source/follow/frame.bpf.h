/* Finds the headers in a packet's buffer, at each kind of tracepoint.  The filter and the tracker
 * both start from here, and it runs for all packets of the host, so it uses plain loads. */
#pragma once

#include "source/common/headers.bpf.h"

/* The offsets count from 'head'. */
struct frame {
    const unsigned char *head;
    __u32 mac;       /* UNSET_OFFSET if the packet has no Ethernet header. */
    __u32 network;   /* Where the header is that 'ethertype' names, which may be a VLAN tag. */
    __u32 tail;      /* The end of the bytes that can be read. */
    __u32 end;       /* Where the packet would end if its buffer were linear. */
    __u16 ethertype; /* In host order. */
    bool is_outgoing;
};

static __always_inline bool is_ethernet(const struct net_device *device)
{
    __u16 type = device->type;
    return type == ARPHRD_ETHER || type == ARPHRD_LOOPBACK;
}

static __always_inline struct frame frame_at_data(const struct sk_buff *skb)
{
    const unsigned char *head = skb->head;
    __u32 data = skb->data - head;
    return (struct frame){ head,      UNSET_OFFSET,    data,
                           skb->tail, data + skb->len, bpf_ntohs(skb->protocol) };
}

/* The driver has taken the link header off, but the stack has not noted the network header yet. */
static __always_inline struct frame frame_received(const struct sk_buff *skb)
{
    struct frame frame = frame_at_data(skb);
    if (skb->mac_header + ETH_HLEN == frame.network && is_ethernet(skb->dev))
        frame.mac = skb->mac_header;
    return frame;
}

static __always_inline struct frame frame_sent(const struct sk_buff *skb)
{
    struct frame frame = frame_at_data(skb);
    frame.is_outgoing = true;
    if (!is_ethernet(skb->dev)) {
        /* Such a device may have a link header of its own, as InfiniBand does. */
        if (skb->network_header > frame.network && skb->network_header < frame.tail)
            frame.network = skb->network_header;
        return frame;
    }
    frame.mac = frame.network;
    frame.network += ETH_HLEN;

    /* A packet socket states any protocol that it likes. */
    const struct sock *sk = skb->sk;
    __be16 type;
    if (sk && sk->__sk_common.skc_family == AF_PACKET && frame.network <= frame.tail &&
        !bpf_probe_read_kernel(&type, sizeof type, frame.head + frame.network - sizeof type))
        frame.ethertype = bpf_ntohs(type);
    return frame;
}

/* A packet is freed or read anywhere in the stack, and a local one may have no link header yet. */
static __always_inline struct frame frame_anywhere(const struct sk_buff *skb)
{
    struct frame frame = frame_at_data(skb);
    struct headers packet = { .data = frame.network,
                              .mac = skb->mac_header,
                              .network = skb->network_header,
                              .flow.ethertype = frame.ethertype };
    frame.network = find_network_header(&packet);
    frame.is_outgoing = !skb->skb_iif;
    if (packet.mac + ETH_HLEN == frame.network)
        frame.mac = packet.mac;
    return frame;
}

/* Whether the skb has a VLAN tag beside its data, in 'vlan_proto' and 'vlan_tci'. */
static __always_inline bool has_vlan_tag(const struct sk_buff *skb)
{
    if (bpf_core_field_exists(skb->vlan_present))
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the macro covers all sizes.
        return BPF_CORE_READ_BITFIELD(skb, vlan_present);
    return skb->vlan_proto;
}
