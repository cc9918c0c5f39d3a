#include "source/firewall/fields.h"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <net/ethernet.h>
#include <sys/ioctl.h>

static const struct dps_nft_field meta_fields[] = {
    [NFT_META_PROTOCOL] = { "meta protocol", DPS_NFT_ETHER_TYPE, 2 },
    [NFT_META_MARK] = { "meta mark", DPS_NFT_MARK, 4 },
    [NFT_META_IIF] = { "iif", DPS_NFT_IFINDEX, 4 },
    [NFT_META_OIF] = { "oif", DPS_NFT_IFINDEX, 4 },
    [NFT_META_IIFNAME] = { "iifname", DPS_NFT_IFNAME, IFNAMSIZ },
    [NFT_META_OIFNAME] = { "oifname", DPS_NFT_IFNAME, IFNAMSIZ },
    [NFT_META_NFPROTO] = { "meta nfproto", DPS_NFT_NFPROTO, 1 },
    [NFT_META_L4PROTO] = { "meta l4proto", DPS_NFT_PROTOCOL, 1 },
};

static const struct dps_nft_field ct_fields[] = {
    [NFT_CT_STATE] = { "ct state", DPS_NFT_CT_STATE, 4 },
    [NFT_CT_MARK] = { "ct mark", DPS_NFT_MARK, 4 },
};

static const struct nft_header_field {
    uint32_t base, offset;
    unsigned header; /* The EtherType or protocol that has the field, or 0 for all. */
    struct dps_nft_field field;
} header_fields[] = {
    { NFT_PAYLOAD_LL_HEADER, 0, 0, { "ether daddr", DPS_NFT_MAC, 6 } },
    { NFT_PAYLOAD_LL_HEADER, 6, 0, { "ether saddr", DPS_NFT_MAC, 6 } },
    { NFT_PAYLOAD_LL_HEADER, 12, 0, { "ether type", DPS_NFT_ETHER_TYPE, 2 } },
    { NFT_PAYLOAD_NETWORK_HEADER, 8, ETH_P_IP, { "ip ttl", DPS_NFT_NUMBER, 1 } },
    { NFT_PAYLOAD_NETWORK_HEADER, 9, ETH_P_IP, { "ip protocol", DPS_NFT_PROTOCOL, 1 } },
    { NFT_PAYLOAD_NETWORK_HEADER, 12, ETH_P_IP, { "ip saddr", DPS_NFT_ADDRESS, 4 } },
    { NFT_PAYLOAD_NETWORK_HEADER, 16, ETH_P_IP, { "ip daddr", DPS_NFT_ADDRESS, 4 } },
    { NFT_PAYLOAD_NETWORK_HEADER, 6, ETH_P_IPV6, { "ip6 nexthdr", DPS_NFT_PROTOCOL, 1 } },
    { NFT_PAYLOAD_NETWORK_HEADER, 8, ETH_P_IPV6, { "ip6 saddr", DPS_NFT_ADDRESS, 16 } },
    { NFT_PAYLOAD_NETWORK_HEADER, 24, ETH_P_IPV6, { "ip6 daddr", DPS_NFT_ADDRESS, 16 } },
    { NFT_PAYLOAD_TRANSPORT_HEADER, 0, IPPROTO_ICMP, { "type", DPS_NFT_NUMBER, 1, true } },
    { NFT_PAYLOAD_TRANSPORT_HEADER, 0, IPPROTO_ICMPV6, { "type", DPS_NFT_NUMBER, 1, true } },
    { NFT_PAYLOAD_TRANSPORT_HEADER, 0, 0, { "sport", DPS_NFT_NUMBER, 2, true } },
    { NFT_PAYLOAD_TRANSPORT_HEADER, 2, 0, { "dport", DPS_NFT_NUMBER, 2, true } },
};

const struct dps_nft_field *dps_nft_meta_field(uint32_t key)
{
    return key < DPS_COUNT(meta_fields) && meta_fields[key].name ? &meta_fields[key] : NULL;
}

const struct dps_nft_field *dps_nft_ct_field(uint32_t key)
{
    return key < DPS_COUNT(ct_fields) && ct_fields[key].name ? &ct_fields[key] : NULL;
}

static bool may_have_ports(unsigned protocol)
{
    return !protocol || protocol == IPPROTO_TCP || protocol == IPPROTO_UDP ||
           protocol == IPPROTO_SCTP || protocol == IPPROTO_DCCP || protocol == IPPROTO_UDPLITE;
}

const struct dps_nft_field *dps_nft_payload_field(uint32_t base, uint32_t offset,
                                                  unsigned ether_type, unsigned protocol)
{
    bool is_transport = base == NFT_PAYLOAD_TRANSPORT_HEADER;
    for (size_t i = 0; i < DPS_COUNT(header_fields); i++) {
        const struct nft_header_field *known = &header_fields[i];
        if (known->base == base && known->offset == offset &&
            (known->header ? known->header == (is_transport ? protocol : ether_type)
                           : !is_transport || may_have_ports(protocol)))
            return &known->field;
    }
    return NULL;
}

bool dps_nft_is_plain_name(const char *name)
{
    const char *at = name;
    while (dps_is_alnum(*at) || dps_is_one_of(*at, "_-.:/@+"))
        at++;
    return at > name && !*at;
}

static bool put_interface(struct dps_buf *out, const void *bytes, size_t len, const char *suffix)
{
    char name[IFNAMSIZ + 1] = "";
    memcpy(name, bytes, len);
    dps_buf_printf(out, "\"%s%s\"", name, suffix);
    return dps_nft_is_plain_name(name);
}

static bool put_states(struct dps_buf *out, uint32_t bits)
{
    static const char *const names[] = { "invalid", "established", "related",
                                         "new", [6] = "untracked" };
    const char *separator = "";
    DPS_EACH_BIT (bit, bits) {
        if (bit >= DPS_COUNT(names) || !names[bit])
            return false;
        dps_buf_printf(out, "%s%s", separator, names[bit]);
        separator = ",";
    }
    return bits;
}

static bool put_value(struct dps_buf *out, const struct dps_nft_field *field, const uint8_t *bytes,
                      int socket_fd)
{
    unsigned number = field->len == 1 ? bytes[0] : (unsigned)(bytes[0] << 8 | bytes[1]);
    uint32_t word; /* What is not from a header has the host's byte order. */
    memcpy(&word, bytes, sizeof word);
    char address[INET6_ADDRSTRLEN];
    const char *name = NULL;

    switch (field->type) {
    case DPS_NFT_NUMBER:
        break;
    case DPS_NFT_ADDRESS:
        name = inet_ntop(field->len == 4 ? AF_INET : AF_INET6, bytes, address, sizeof address);
        break;
    case DPS_NFT_PROTOCOL:
        name = dps_rule_protocol_name(number);
        break;
    case DPS_NFT_ETHER_TYPE:
        name = dps_rule_family_name(number);
        break;
    case DPS_NFT_NFPROTO:
        dps_buf_puts(out, number == NFPROTO_IPV4 ? "ipv4" : "ipv6");
        return number == NFPROTO_IPV4 || number == NFPROTO_IPV6;
    case DPS_NFT_MAC:
        for (size_t i = 0; i < field->len; i++)
            dps_buf_printf(out, "%s%02x", i ? ":" : "", bytes[i]);
        return true;
    case DPS_NFT_IFNAME:
        return put_interface(out, bytes, IFNAMSIZ, "");
    case DPS_NFT_IFINDEX: {
        struct ifreq link = { .ifr_ifindex = (int)word };
        return !ioctl(socket_fd, SIOCGIFNAME, &link) &&
               put_interface(out, link.ifr_name, IFNAMSIZ, "");
    }
    case DPS_NFT_CT_STATE:
        return put_states(out, word);
    case DPS_NFT_MARK:
        dps_buf_printf(out, "0x%08x", word);
        return true;
    }
    if (name)
        dps_buf_puts(out, name);
    else
        dps_buf_put_u64(out, number);
    return true;
}

static bool bit_of(const uint8_t *bytes, size_t index)
{
    return bytes[index / 8] & 0x80 >> index % 8;
}

/* The length of the prefix that the range is, or -1. */
static int prefix_bits(const struct dps_rule_range *range, size_t len)
{
    size_t bits = 0;
    while (bits < 8 * len && bit_of(range->low.bytes, bits) == bit_of(range->high.bytes, bits))
        bits++;
    for (size_t i = bits; i < 8 * len; i++) {
        if (bit_of(range->low.bytes, i) || !bit_of(range->high.bytes, i))
            return -1;
    }
    return (int)bits;
}

bool dps_nft_put_range(struct dps_buf *out, const struct dps_nft_field *field,
                       const struct dps_rule_range *range, int socket_fd)
{
    if (!memcmp(&range->low, &range->high, field->len))
        return put_value(out, field, range->low.bytes, socket_fd);

    int bits = prefix_bits(range, field->len);
    if (field->type == DPS_NFT_IFNAME) {
        size_t len = (size_t)DPS_MAX(bits, 0) / 8;
        bool is_whole = memchr(range->low.bytes, 0, len);
        return bits % 8 == 0 && put_interface(out, range->low.bytes, len, is_whole ? "" : "*");
    }
    if (field->type != DPS_NFT_NUMBER && field->type != DPS_NFT_ADDRESS)
        return false;
    put_value(out, field, range->low.bytes, socket_fd);
    if (field->type == DPS_NFT_ADDRESS && bits >= 0) {
        dps_buf_printf(out, "/%d", bits);
        return true;
    }
    dps_buf_putc(out, '-');
    return put_value(out, field, range->high.bytes, socket_fd);
}

bool dps_nft_range_of_mask(const void *value, const void *mask, size_t len,
                           struct dps_rule_range *range)
{
    const uint8_t *bytes = value, *kept = mask;
    *range = (struct dps_rule_range){ 0 };
    for (size_t i = 0; i < len; i++) {
        if (bytes[i] & ~kept[i])
            return false;
        range->low.bytes[i] = bytes[i];
        range->high.bytes[i] = bytes[i] | (uint8_t)~kept[i];
    }
    return prefix_bits(range, len) >= 0;
}
