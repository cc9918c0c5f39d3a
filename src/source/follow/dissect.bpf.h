/* Finds the layers of a packet and their fingerprints, for follow.bpf.c.  It reads headers only. */
#pragma once

#include "source/follow/state.bpf.h"

#define VXLAN_PORT 4789
#define LINUX_VXLAN_PORT 8472
#define GENEVE_PORT 6081
#define VXLAN_HAS_ID 0x08000000
#define GRE_CHECKSUM 0x80000000
#define GRE_KEY 0x20000000
#define GRE_SEQUENCE 0x10000000
#define GRE_OTHER_FLAGS 0x4fff0000
#define UDP_HEADER_BYTES 8

static __always_inline __u32 make_print(__u32 protocol, __u32 datagram, __u32 first, __u32 second)
{
    /* Segmentation and GRO number the packets of TCP anew, and its sequence numbers are enough. */
    __u64 id = protocol == IPPROTO_TCP ? 0 : datagram;
    return mix(mix(protocol, id << 32 | first), second) | 1;
}

static __always_inline bool read_fields(const struct headers *headers, __u32 offset, __be32 *words,
                                        __u32 n_words)
{
    return offset + n_words * sizeof *words <= headers->tail &&
           read_words(words, n_words, headers->head + offset, dpscope_has_cast);
}

static __always_inline void read_ip(struct look *look)
{
    struct dps_layers *layers = &look->sighting.layers;
    const struct headers *headers = &look->headers;
    __be32 words[2] __attribute__((aligned(8)));
    if (!read_fields(headers, headers->network, words, 2))
        return;
    __u32 first = bpf_ntohl(words[0]), second = bpf_ntohl(words[1]), offset = 0;
    bool has_more = false;
    if (headers->flow.ethertype == ETH_P_IP) {
        layers->dscp = first >> 18 & 0x3f;
        look->stated_end = headers->network + (first & 0xffff);
        look->datagram = second >> 16;
        offset = second & 0x1fff;
        has_more = second & 0x2000;
    } else {
        layers->dscp = first >> 22 & 0x3f;
        look->stated_end = headers->network + 40 + (second >> 16);
        look->datagram = first & 0xfffff;
        if ((second >> 8 & 0xff) == IPPROTO_FRAGMENT &&
            read_header(headers, headers->network + 40, words, sizeof words)) {
            offset = bpf_ntohl(words[0]) & 0xfff8;
            has_more = bpf_ntohl(words[0]) & 1;
        }
    }
    look->first = offset;
    layers->fragment = offset ? DPS_LATER_FRAGMENT : has_more ? DPS_FIRST_FRAGMENT : DPS_WHOLE;
}

static __always_inline void read_transport_numbers(struct look *look)
{
    const struct headers *headers = &look->headers;
    __u32 transport = headers->transport, end = look->frame.end;
    __u8 protocol = headers->flow.protocol;
    __be32 words[3] __attribute__((aligned(8)));
    if (protocol == IPPROTO_TCP) {
        if (!read_fields(headers, transport + 4, words, 3))
            return;
        __u32 data = transport + (bpf_ntohl(words[2]) >> 28) * 4;
        look->first = look->sighting.sequence = bpf_ntohl(words[0]);
        look->second = words[1];
        look->sighting.data_bytes = end > data ? end - data : 0;
        return;
    }
    bool is_icmp = protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6;
    if ((protocol != IPPROTO_UDP && protocol != IPPROTO_ESP && !is_icmp) ||
        !read_fields(headers, transport + 4, words, 1))
        return;
    if (protocol == IPPROTO_UDP) {
        /* A GSO packet has the fingerprint of its first segment, and a datagram that of its first
         * fragment. */
        look->sighting.data_bytes = end - transport - UDP_HEADER_BYTES;
        look->first = look->segment_bytes ? look->segment_bytes + UDP_HEADER_BYTES
                                          : bpf_ntohl(words[0]) >> 16;
    } else if (is_icmp) {
        look->first = bpf_ntohl(headers->transport_word) >> 16;
        look->second = bpf_ntohl(words[0]) & 0xffff;
    } else {
        look->second = words[0];
    }
}

/* Parses the layer at 'network', and makes it the innermost. */
__noinline int dpscope_dissect_layer(struct look *look, __u32 network, __u32 ethertype)
{
    if (!look)
        return 0;
    struct headers *headers = &look->headers;
    *headers = (struct headers){ .head = look->frame.head,
                                 .tail = look->frame.tail,
                                 .network = network,
                                 .flow.ethertype = ethertype };
    parse(headers, dpscope_has_cast);
    const struct dps_packet_flow *flow = &headers->flow;
    look->datagram = look->first = look->second = 0;
    look->sighting.sequence = look->sighting.data_bytes = 0;
    look->sighting.layers.fragment = look->sighting.layers.dscp = 0;
    if (flow->known & DPS_PACKET_HAS_PROTOCOL)
        read_ip(look);
    else
        look->first = flow->ethertype ^ flow->source[0] ^ bpf_htonl(flow->destination[0]);
    if (headers->transport)
        read_transport_numbers(look);
    return 0;
}

static __always_inline void keep_layer(struct look *look)
{
    const struct dps_packet_flow *flow = &look->headers.flow;
    look->sighting.layers.inner = *flow;
    look->identity.print = make_print(flow->protocol, look->datagram, look->first, look->second);
    look->identity.source = hash_endpoint(flow->source, flow->source_port);
    look->identity.destination = hash_endpoint(flow->destination, flow->destination_port);
}

/* What a tunnel carries: a frame if the type is ETH_P_TEB. */
struct cargo {
    __u32 offset, id;
    __u16 type;
    __u8 tunnel;
};

static __always_inline struct cargo open_udp(const struct look *look, bool is_known_tunnel)
{
    const struct headers *headers = &look->headers;
    __u16 port = headers->flow.destination_port;
    __u32 at = headers->transport + UDP_HEADER_BYTES;
    __be32 words[2];
    if ((!is_known_tunnel && port != VXLAN_PORT && port != LINUX_VXLAN_PORT &&
         port != GENEVE_PORT) ||
        !read_header(headers, at, words, sizeof words))
        return (struct cargo){ 0 };
    __u32 first = bpf_ntohl(words[0]), id = bpf_ntohl(words[1]) >> 8;
    if (!(first >> 30) && (first & 0xffff) == ETH_P_TEB)
        return (struct cargo){ at + sizeof words + (first >> 24) * 4, id, ETH_P_TEB, DPS_GENEVE };
    if ((first & 0x7f000000) == VXLAN_HAS_ID)
        return (struct cargo){ at + sizeof words, id, ETH_P_TEB, DPS_VXLAN };
    return (struct cargo){ 0 };
}

static __always_inline struct cargo open_gre(const struct headers *headers)
{
    __u32 flags = bpf_ntohl(headers->transport_word), at = headers->transport + 4;
    __be32 key = 0;
    at += flags & GRE_CHECKSUM ? 4 : 0;
    if (flags & GRE_OTHER_FLAGS || (flags & GRE_KEY && !read_header(headers, at, &key, sizeof key)))
        return (struct cargo){ 0 };
    at += (flags & GRE_KEY ? 4 : 0) + (flags & GRE_SEQUENCE ? 4 : 0);
    return (struct cargo){ at, bpf_ntohl(key), flags, DPS_GRE };
}

static __always_inline struct cargo open_tunnel(const struct look *look, bool had_tunnel)
{
    const struct headers *headers = &look->headers;
    __u8 protocol = headers->flow.protocol, version;
    struct cargo cargo = { 0 };
    if (protocol == IPPROTO_UDP)
        cargo = open_udp(look, had_tunnel || look->is_encapsulated);
    else if (protocol == IPPROTO_GRE)
        cargo = open_gre(headers);
    else if (protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6)
        cargo = (struct cargo){ headers->transport, 0,
                                protocol == IPPROTO_IPIP ? ETH_P_IP : ETH_P_IPV6, DPS_IP_IN_IP };

    /* The kernel notes where the inner packet is for the sake of offloads. */
    if (!cargo.tunnel && protocol == IPPROTO_UDP && look->is_encapsulated &&
        look->inner_network > headers->transport &&
        read_header(headers, look->inner_network, &version, 1) &&
        (version >> 4 == 4 || version >> 4 == 6))
        cargo = (struct cargo){ look->inner_network, 0, version >> 4 == 4 ? ETH_P_IP : ETH_P_IPV6,
                                DPS_OTHER_TUNNEL };
    return cargo;
}

/* 'had_tunnel' says that the buffer's last sighting showed one, on whatever port. */
__noinline int dpscope_dissect_tunnel(struct look *look, bool had_tunnel)
{
    if (!look)
        return 0;
    struct cargo cargo = open_tunnel(look, had_tunnel);
    __be16 type = bpf_htons(cargo.type);
    if (cargo.type == ETH_P_TEB) {
        cargo.offset += ETH_HLEN;
        if (!read_header(&look->headers, cargo.offset - sizeof type, &type, sizeof type))
            return 0;
    }
    if (!cargo.tunnel)
        return 0;
    struct dps_layers *layers = &look->sighting.layers;
    layers->tunnel = cargo.tunnel;
    layers->tunnel_id = cargo.id;
    layers->outer = layers->inner;
    look->identity.outer_print = look->identity.print;
    __u8 outer_fragment = layers->fragment;
    dpscope_dissect_layer(look, cargo.offset, bpf_ntohs(type));
    keep_layer(look);

    /* The first fragment of the outer packet stands for all of the inner one. */
    if (outer_fragment) {
        layers->fragment = outer_fragment;
        if (look->sighting.data_bytes)
            look->sighting.data_bytes += look->stated_end - look->frame.end;
    }
    return 0;
}

static __always_inline void count_segments(struct look *look)
{
    /* A packet from a VM or a packet socket states only the size of its segments. */
    __u32 bytes = look->sighting.data_bytes, size = look->segment_bytes;
    look->sighting.segments = size && bytes > size ? (bytes + size - 1) / size : 1;
}

/* A socket takes a packet as it is, so the hooks of sockets do not look into tunnels. */
static __always_inline void dissect(struct look *look, enum dps_hook hook, bool had_tunnel)
{
    const struct frame *frame = &look->frame;
    const struct skb_shared_info *shared = (void *)(frame->head + look->shared_info);
    struct dps_sighting *sighting = &look->sighting;
    look->segment_bytes = dpscope_has_cast ? CAST(struct skb_shared_info, shared)->gso_size
                                           : BPF_CORE_READ(shared, gso_size);
    look->identity.outer_print = 0;

    /* Segmentation leaves a tunnel's packet at its inner header, with any protocol. */
    __u8 version;
    __u16 ethertype = frame->ethertype;
    if (hook == DPS_HOOK_CONSUME && look->segment_bytes &&
        !bpf_probe_read_kernel(&version, 1, frame->head + frame->network))
        ethertype = version >> 4 == 4 ? ETH_P_IP : version >> 4 == 6 ? ETH_P_IPV6 : ethertype;
    dpscope_dissect_layer(look, frame->network, ethertype);
    keep_layer(look);

    const struct headers *headers = &look->headers;
    __be16 tag;
    if (hook <= DPS_HOOK_RECEIVE && !sighting->layers.vlan && is_vlan(frame->ethertype) &&
        read_header(headers, frame->network, &tag, sizeof tag))
        sighting->layers.vlan = DPS_HAS_VLAN | (bpf_ntohs(tag) & 0xfff);
    sighting->len = frame->end > headers->network ? frame->end - headers->network : 0;
    if (look->data > headers->network)
        sighting->flags |= DPS_SIGHTING_PAST_IP;
    if (!is_at_socket(hook) && hook != DPS_HOOK_READ && headers->transport &&
        headers->flow.protocol != IPPROTO_TCP)
        dpscope_dissect_tunnel(look, had_tunnel);
    count_segments(look);
}
