/* Finds the flow of a packet in its headers, for BPF programs.  It reads nothing beyond the
 * ports, but for TCP's flags and length and ICMP's type. */
#pragma once

#include "source/common/kernel.bpf.h"
#include "source/common/packet_flow.h"

#define MAX_VLAN_TAGS 2
#define MAX_EXTENSION_HEADERS 6
#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_ACK 0x10
#define HAS_ADDRESSES (DPS_PACKET_HAS_SOURCE | DPS_PACKET_HAS_DESTINATION)
#define HAS_PORTS (DPS_PACKET_HAS_SOURCE_PORT | DPS_PACKET_HAS_DESTINATION_PORT)

/* A packet's buffer.  The offsets count from 'head'. */
struct headers {
    const unsigned char *head;
    __u32 data, tail;
    __u32 mac;
    __u32 network;         /* Where the IP or ARP header is. */
    __u32 transport;       /* Where the header after those of IP is, or 0. */
    __be32 transport_word; /* Its first four bytes. */
    struct dps_packet_flow flow;
};

/* Whatever is not in the linear part of the buffer stays unknown. */
static __always_inline bool read_header(const struct headers *packet, __u32 offset, void *to,
                                        __u32 len)
{
    return offset + len <= packet->tail && !bpf_probe_read_kernel(to, len, packet->head + offset);
}

/* For the usual headers.  The verifier allows any load within the 16 bytes of an IPv6 address. */
static __always_inline bool read_words(__u32 *to, __u32 n_words, const unsigned char *from,
                                       bool is_direct)
{
    if (!is_direct)
        return !bpf_probe_read_kernel(to, n_words * sizeof *to, from);
#pragma unroll
    for (__u64 i = 0; i < n_words; i += 2) {
        const void *words = CAST(struct in6_addr, from + i * sizeof *to);
        if (i + 1 < n_words)
            __builtin_memcpy(__builtin_assume_aligned(to + i, 8),
                             __builtin_assume_aligned(words, 8), 8);
        else
            __builtin_memcpy(to + i, __builtin_assume_aligned(words, 4), 4);
    }
    return true;
}

static __always_inline bool has_ports(__u8 protocol)
{
    return protocol == IPPROTO_UDP || protocol == IPPROTO_TCP || protocol == IPPROTO_SCTP ||
           protocol == IPPROTO_UDPLITE || protocol == IPPROTO_DCCP;
}

static __always_inline __u8 message_of_icmp(__u8 type, __u8 code)
{
    if (type == 3 && code == 4)
        return DPS_PACKET_TOO_BIG;
    if (type == 3 || type == 11 || type == 12)
        return DPS_PACKET_ERROR;
    return type == 9 || type == 10 ? DPS_PACKET_DISCOVERY : DPS_PACKET_PLAIN;
}

static __always_inline __u8 message_of_icmp6(__u8 type)
{
    if (type < 128)
        return type == 2 ? DPS_PACKET_TOO_BIG : DPS_PACKET_ERROR;
    return (type >= 130 && type <= 136) || type == 143 ? DPS_PACKET_DISCOVERY : DPS_PACKET_PLAIN;
}

static __always_inline __u8 message_of_tcp(const struct headers *packet, bool is_direct)
{
    __be32 word;
    if (packet->transport + 16 > packet->tail ||
        !read_words(&word, 1, packet->head + packet->transport + 12, is_direct))
        return DPS_PACKET_PLAIN;
    __u8 flags = bpf_ntohl(word) >> 16;
    if (flags & TCP_RST)
        return DPS_PACKET_RESET;
    return (flags & (TCP_SYN | TCP_ACK)) == TCP_SYN ? DPS_PACKET_SYN : DPS_PACKET_PLAIN;
}

static __always_inline void parse_transport(struct headers *packet, bool is_direct)
{
    struct dps_packet_flow *flow = &packet->flow;
    __u32 word = bpf_ntohl(packet->transport_word);
    if (has_ports(flow->protocol)) {
        flow->source_port = word >> 16;
        flow->destination_port = word;
        flow->known |= HAS_PORTS;
    }
    if (flow->protocol == IPPROTO_TCP)
        flow->message = message_of_tcp(packet, is_direct);
    else if (flow->protocol == IPPROTO_ICMP)
        flow->message = message_of_icmp(word >> 24, word >> 16);
    else if (flow->protocol == IPPROTO_ICMPV6)
        flow->message = message_of_icmp6(word >> 24);
    else if (flow->protocol == IPPROTO_IGMP)
        flow->message = DPS_PACKET_DISCOVERY;
}

static __always_inline void read_transport(struct headers *packet, __u32 offset)
{
    if (read_header(packet, offset, &packet->transport_word, sizeof packet->transport_word))
        packet->transport = offset;
}

static __always_inline void set_transport(struct headers *packet, __u32 offset, __be32 word)
{
    packet->transport = offset + sizeof word <= packet->tail ? offset : 0;
    packet->transport_word = word;
}

/* A read costs more than all the parsing, so the first one takes the four bytes after the fixed
 * header along, which are the ports as a rule.  The buffer always has that much after its tail. */
static __always_inline void parse_ipv4(struct headers *packet, bool is_direct)
{
    struct {
        __u8 version_and_words, tos;
        __be16 length, id, fragment;
        __u8 ttl, protocol;
        __be16 checksum;
        __be32 source, destination;
        __be32 transport;
    } ip __attribute__((aligned(8)));
    if (packet->network + 20 > packet->tail ||
        !read_words((void *)&ip, sizeof ip / 4, packet->head + packet->network, is_direct) ||
        ip.version_and_words < 0x45 || ip.version_and_words > 0x4f)
        return;
    packet->flow.source[0] = ip.source;
    packet->flow.destination[0] = ip.destination;
    packet->flow.protocol = ip.protocol;
    packet->flow.known = HAS_ADDRESSES | DPS_PACKET_HAS_PROTOCOL;

    __u32 transport = packet->network + (ip.version_and_words & 0xf) * 4;
    if (ip.fragment & bpf_htons(0x1fff))
        return;
    if (ip.version_and_words != 0x45)
        read_transport(packet, transport);
    else
        set_transport(packet, transport, ip.transport);
}

static __always_inline bool is_extension(__u8 next)
{
    return next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_FRAGMENT ||
           next == IPPROTO_DSTOPTS || next == IPPROTO_AH;
}

/* Takes the type of the first one in the flow's 'protocol'. */
__noinline int dpscope_skip_extensions(struct headers *packet)
{
    if (!packet)
        return 0;
    __u32 offset = packet->network + 40;
    for (int i = 0; i < MAX_EXTENSION_HEADERS; i++) {
        struct {
            __u8 next, length;
            __be16 fragment;
        } header;
        __u8 type = packet->flow.protocol;
        if (!read_header(packet, offset, &header, sizeof header))
            break;
        packet->flow.protocol = header.next;
        offset += type == IPPROTO_FRAGMENT ? 8
                  : type == IPPROTO_AH     ? (header.length + 2) * 4
                                           : (header.length + 1) * 8;
        bool is_later_fragment = type == IPPROTO_FRAGMENT && header.fragment & bpf_htons(0xfff8);
        if (!is_extension(header.next)) {
            packet->flow.known |= DPS_PACKET_HAS_PROTOCOL;
            if (!is_later_fragment)
                read_transport(packet, offset);
            return 0;
        }
        if (is_later_fragment)
            break;
    }
    packet->flow.protocol = 0;
    return 0;
}

static __always_inline void parse_ipv6(struct headers *packet, bool is_direct)
{
    struct {
        __u8 version, label[3];
        __be16 length;
        __u8 next, hop_limit;
        __be32 source[4], destination[4];
        __be32 transport;
    } ip __attribute__((aligned(8)));
    __u32 transport = packet->network + 40;
    if (transport > packet->tail ||
        !read_words((void *)&ip, sizeof ip / 4, packet->head + packet->network, is_direct) ||
        ip.version >> 4 != 6)
        return;
    __builtin_memcpy(packet->flow.source, ip.source, sizeof ip.source);
    __builtin_memcpy(packet->flow.destination, ip.destination, sizeof ip.destination);
    packet->flow.protocol = ip.next;
    packet->flow.known = HAS_ADDRESSES;
    if (is_extension(ip.next)) {
        dpscope_skip_extensions(packet);
        return;
    }
    packet->flow.known |= DPS_PACKET_HAS_PROTOCOL;
    set_transport(packet, transport, ip.transport);
}

static __always_inline void parse_arp(struct headers *packet)
{
    struct {
        __be16 hardware, protocol;
        __u8 hardware_len, protocol_len;
        __be16 operation;
        __be16 sender_mac[3], sender[2], target_mac[3], target[2];
    } arp;
    if (!read_header(packet, packet->network, &arp, sizeof arp) ||
        arp.protocol != bpf_htons(ETH_P_IP) || arp.hardware_len != ETH_ALEN ||
        arp.protocol_len != sizeof arp.sender)
        return;
    __builtin_memcpy(packet->flow.source, arp.sender, sizeof arp.sender);
    __builtin_memcpy(packet->flow.destination, arp.target, sizeof arp.target);
    packet->flow.known = HAS_ADDRESSES;
}

static __always_inline bool is_vlan(__u16 ethertype)
{
    return ethertype == ETH_P_8021Q || ethertype == ETH_P_8021AD;
}

/* Takes the flow's 'ethertype' as that of what is at 'network'. */
static __always_inline void parse(struct headers *packet, bool is_direct)
{
    for (int i = 0; i < MAX_VLAN_TAGS && is_vlan(packet->flow.ethertype); i++) {
        __be16 tag[2];
        if (!read_header(packet, packet->network, tag, sizeof tag))
            return;
        packet->flow.ethertype = bpf_ntohs(tag[1]);
        packet->network += sizeof tag;
    }
    if (packet->flow.ethertype == ETH_P_IP)
        parse_ipv4(packet, is_direct);
    else if (packet->flow.ethertype == ETH_P_IPV6)
        parse_ipv6(packet, is_direct);
    else if (packet->flow.ethertype == ETH_P_ARP)
        parse_arp(packet);
    if (packet->transport)
        parse_transport(packet, is_direct);
}

/* Where the header is that skb->protocol names.  A driver sets only the offset of the link header,
 * so until the stack has the packet, that of the network header is 0 or left from a tunnel's outer
 * header.  A sender may have set it to behind a VLAN tag, or not at all. */
static __always_inline __u32 find_network_header(const struct headers *packet)
{
    __u32 network = packet->network, mac = packet->mac, data = packet->data;
    bool is_set = network && network != UNSET_OFFSET;
    if (mac == UNSET_OFFSET)
        return is_set ? network : data;
    if (is_vlan(packet->flow.ethertype))
        return mac + ETH_HLEN;
    if (is_set && (network >= mac || network >= data))
        return network;
    return data > mac ? data : mac + ETH_HLEN;
}

/* A connected socket that has lost its route drops what it sends before there is an IP header. */
static __always_inline void flow_of_socket(struct dps_packet_flow *flow, const struct sock *sk)
{
    __be16 port = BPF_CORE_READ(sk, __sk_common.skc_dport);
    if (!port)
        return;
    if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET6 &&
        bpf_core_field_exists(sk->__sk_common.skc_v6_daddr)) {
        flow->ethertype = ETH_P_IPV6;
        BPF_CORE_READ_INTO(&flow->source, sk, __sk_common.skc_v6_rcv_saddr);
        BPF_CORE_READ_INTO(&flow->destination, sk, __sk_common.skc_v6_daddr);
    }
    bool is_mapped =
        !flow->destination[0] && !flow->destination[1] && flow->destination[2] == bpf_htonl(0xffff);
    if (!flow->ethertype || is_mapped) {
        *flow = (struct dps_packet_flow){ .ethertype = ETH_P_IP };
        flow->source[0] = BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr);
        flow->destination[0] = BPF_CORE_READ(sk, __sk_common.skc_daddr);
    }
    flow->source_port = BPF_CORE_READ(sk, __sk_common.skc_num);
    flow->destination_port = bpf_ntohs(port);
    flow->protocol = BPF_CORE_READ(sk, sk_protocol);
    flow->known = HAS_ADDRESSES | HAS_PORTS | DPS_PACKET_HAS_PROTOCOL;
}
