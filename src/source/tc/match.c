#include "source/tc/match.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>

#include "source/common/tc_message.h"

/* An IP header without options, and the ports after it. */
#define HEADER_BYTES 44

struct header_match {
    uint8_t value[HEADER_BYTES], mask[HEADER_BYTES];
};

static const struct header_layout {
    int family;
    size_t protocol, source, address_bytes, ports;
} ipv4 = { AF_INET, 9, 12, 4, 20 }, ipv6 = { AF_INET6, 6, 8, 16, 40 };

static void put_prefix(struct dps_buf *out, const char *name, const struct header_match *match,
                       const struct header_layout *layout, size_t at)
{
    size_t len = 0, n_bits = 8 * layout->address_bytes;
    while (len < n_bits && match->mask[at + len / 8] & (0x80 >> len % 8))
        len++;
    char text[INET6_ADDRSTRLEN];
    if (len)
        dps_buf_printf(out, " %s %s", name,
                       inet_ntop(layout->family, &match->value[at], text, sizeof text));
    if (len && len < n_bits)
        dps_buf_printf(out, "/%zu", len);
}

static void put_port(struct dps_buf *out, const char *name, const struct header_match *match,
                     size_t at)
{
    if ((match->mask[at] & match->mask[at + 1]) == 0xff)
        dps_buf_printf(out, " %s %d", name, match->value[at] << 8 | match->value[at + 1]);
}

static void put_match(struct dps_buf *out, const struct header_match *match,
                      const struct header_layout *layout)
{
    static const char *const names[256] = {
        [IPPROTO_ICMP] = "icmp",
        [IPPROTO_TCP] = "tcp",
        [IPPROTO_UDP] = "udp",
        [IPPROTO_ICMPV6] = "icmp6",
    };
    uint8_t protocol = match->value[layout->protocol];
    if (match->mask[layout->protocol] == 0xff && names[protocol])
        dps_buf_printf(out, " ip_proto %s", names[protocol]);
    else if (match->mask[layout->protocol] == 0xff)
        dps_buf_printf(out, " ip_proto %d", protocol);
    put_prefix(out, "src_ip", match, layout, layout->source);
    put_prefix(out, "dst_ip", match, layout, layout->source + layout->address_bytes);
    put_port(out, "src_port", match, layout->ports);
    put_port(out, "dst_port", match, layout->ports + 2);
}

void dps_tc_put_u32_match(struct dps_buf *out, const struct nlattr *options, uint16_t protocol)
{
    const struct nlattr *selector = dps_netlink_nested(options, TCA_U32_SEL);
    if (!selector || (protocol != ETH_P_IP && protocol != ETH_P_IPV6))
        return;
    struct header_match match = { 0 };
    struct tc_u32_key key;
    for (size_t at = sizeof(struct tc_u32_sel);
         at + sizeof key <= mnl_attr_get_payload_len(selector); at += sizeof key) {
        memcpy(&key, (const char *)mnl_attr_get_payload(selector) + at, sizeof key);
        if (key.offmask || key.off < 0 || key.off > HEADER_BYTES - 4)
            continue;
        for (int i = 0; i < 4; i++) {
            match.value[key.off + i] |= ((const uint8_t *)&key.val)[i];
            match.mask[key.off + i] |= ((const uint8_t *)&key.mask)[i];
        }
    }
    put_match(out, &match, protocol == ETH_P_IP ? &ipv4 : &ipv6);
}

static void take_key(struct header_match *match, size_t at, size_t size,
                     const struct nlattr *options, uint16_t key, uint16_t mask)
{
    if (!dps_netlink_nested(options, key))
        return;
    dps_netlink_copy_bytes(&match->value[at], size, dps_netlink_nested(options, key));
    if (!dps_netlink_copy_bytes(&match->mask[at], size, dps_netlink_nested(options, mask)))
        memset(&match->mask[at], 0xff, size);
}

void dps_tc_put_flower_match(struct dps_buf *out, const struct nlattr *options, uint16_t protocol)
{
    const struct header_layout *layout = protocol == ETH_P_IPV6 ? &ipv6 : &ipv4;
    size_t size = layout->address_bytes;
    uint16_t source = layout == &ipv6 ? TCA_FLOWER_KEY_IPV6_SRC : TCA_FLOWER_KEY_IPV4_SRC;
    uint16_t destination = layout == &ipv6 ? TCA_FLOWER_KEY_IPV6_DST : TCA_FLOWER_KEY_IPV4_DST;

    /* The attribute of an address's mask follows that of the address. */
    struct header_match match = { 0 };
    take_key(&match, layout->protocol, 1, options, TCA_FLOWER_KEY_IP_PROTO, TCA_FLOWER_UNSPEC);
    take_key(&match, layout->source, size, options, source, source + 1);
    take_key(&match, layout->source + size, size, options, destination, destination + 1);
    size_t at = layout->ports;
    take_key(&match, at, 2, options, TCA_FLOWER_KEY_TCP_SRC, TCA_FLOWER_KEY_TCP_SRC_MASK);
    take_key(&match, at, 2, options, TCA_FLOWER_KEY_UDP_SRC, TCA_FLOWER_KEY_UDP_SRC_MASK);
    take_key(&match, at + 2, 2, options, TCA_FLOWER_KEY_TCP_DST, TCA_FLOWER_KEY_TCP_DST_MASK);
    take_key(&match, at + 2, 2, options, TCA_FLOWER_KEY_UDP_DST, TCA_FLOWER_KEY_UDP_DST_MASK);
    put_match(out, &match, layout);
}
