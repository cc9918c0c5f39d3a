#include "ovs/flow/model/packet.h"

#include <net/ethernet.h>
#include <netinet/icmp6.h>
#include <netinet/in.h>

/* The namespace of the packet types that are Ethernet types. */
#define BARE_PAYLOAD 1

static void set_slot(struct dps_packet *packet, uint64_t slot, struct dps_packet_slot bits)
{
    if (slot < DPS_SLOT_TUN_OPTIONS) {
        packet->slots[slot] = bits;
        return;
    }
    size_t i = 0;
    while (i < packet->n_options && packet->options[i].slot != slot)
        i++;
    /* A tunnel option's slot takes room only once it has a bit. */
    if (i == packet->n_options && !(bits.value | bits.unknown))
        return;
    if (i == DPS_MAX_OPTION_SLOTS) {
        packet->overflowed = true;
        return;
    }
    packet->options[i] = (struct dps_option_slot){ slot, bits };
    packet->n_options += i == packet->n_options;
}

void dps_packet_apply(struct dps_packet *packet, struct dps_terms terms)
{
    DPS_EACH (term, &terms) {
        struct dps_packet_slot own = dps_packet_slot(packet, term->slot);
        set_slot(packet, term->slot,
                 (struct dps_packet_slot){ (own.value & ~term->mask) | term->value,
                                           own.unknown & ~term->mask });
    }
}

void dps_packet_read(const struct dps_packet *packet, struct dps_subfield field,
                     struct dps_masked *bits)
{
    struct dps_match_term terms[DPS_WIDE_LIMBS + 1];
    size_t n = 0;
    for (uint64_t slot = field.at / 64; 64 * slot < field.at + field.bits; slot++) {
        struct dps_packet_slot own = dps_packet_slot(packet, slot);
        /* A field of OpenFlow 1.1 has the reserved ports at the top of its 32 bits. */
        if (dps_slot_is_port(slot) && own.value >= DPS_FIRST_RESERVED_PORT)
            own.value |= UINT32_MAX - UINT16_MAX;
        terms[n++] = (struct dps_match_term){ slot, own.value, ~own.unknown };
    }
    dps_get_field(field, (struct dps_terms){ terms, n }, bits);
}

void dps_packet_write(struct dps_packet *packet, struct dps_subfield field,
                      const struct dps_masked *bits)
{
    struct dps_wide all, unknown;
    dps_wide_set_ones(&all, field.bits);
    dps_wide_set_ones(&unknown, DPS_MIN(bits->bits, field.bits));
    uint64_t any_unknown = 0;
    for (unsigned i = 0; 64 * i < field.bits; i++)
        any_unknown |= unknown.limbs[i] &= ~bits->mask.limbs[i];

    struct dps_match terms;
    terms.n = 0;
    dps_set_field(field, bits->value.limbs, all.limbs, &terms);
    dps_packet_apply(packet, dps_match_terms(&terms));
    if (!any_unknown)
        return;
    terms.n = 0;
    dps_set_field(field, unknown.limbs, unknown.limbs, &terms);
    for (const struct dps_match_term *term = terms.terms; term < terms.terms + terms.n; term++) {
        struct dps_packet_slot own = dps_packet_slot(packet, term->slot);
        if (term->slot != DPS_SLOT_TUN_OPTION_MAP)
            set_slot(packet, term->slot,
                     (struct dps_packet_slot){ own.value & ~term->mask, own.unknown | term->mask });
    }
    packet->has_unknown = true;
}

bool dps_packet_read_number(const struct dps_packet *packet, struct dps_subfield field,
                            uint64_t *number)
{
    struct dps_masked bits;
    dps_packet_read(packet, field, &bits);
    *number = bits.value.limbs[0];
    return bits.mask.limbs[0] == dps_low_bits(field.bits);
}

void dps_packet_write_number(struct dps_packet *packet, struct dps_subfield field, uint64_t number)
{
    dps_packet_write(packet, field, &(struct dps_masked){ { { number } }, { { UINT64_MAX } }, 64 });
}

void dps_packet_clear(struct dps_packet *packet, enum dps_slot first, enum dps_slot end)
{
    for (unsigned slot = first; slot < DPS_MIN(end, DPS_SLOT_TUN_OPTIONS); slot++)
        packet->slots[slot] = (struct dps_packet_slot){ 0 };
    for (size_t i = 0; i < packet->n_options;) {
        if (packet->options[i].slot >= first && packet->options[i].slot < end)
            packet->options[i] = packet->options[--packet->n_options];
        else
            i++;
    }
}

void dps_packet_forget(struct dps_packet *packet, enum dps_slot first, enum dps_slot end)
{
    for (unsigned slot = first; slot < end; slot++)
        packet->slots[slot] = (struct dps_packet_slot){ .unknown = UINT64_MAX };
    packet->has_unknown = true;
}

uint64_t dps_packet_ethertype(const struct dps_packet *packet)
{
    uint64_t type = dps_packet_get(packet, DPS_SLOT_PACKET_TYPE);
    if (!type)
        return dps_packet_get(packet, DPS_SLOT_ETH_TYPE);
    return type >> 16 == BARE_PAYLOAD ? type & UINT16_MAX : 0;
}

static bool has_transport(const struct dps_packet *packet, enum dps_prerequisite needs,
                          bool is_ipv6)
{
    uint64_t protocol = dps_packet_get(packet, DPS_SLOT_IP_PROTO);
    uint64_t type = dps_packet_get(packet, DPS_SLOT_TP_SRC);
    bool has_header = !(dps_packet_get(packet, DPS_SLOT_IP_FRAG) & DPS_LATER_FRAGMENT);
    bool is_icmpv6 = is_ipv6 && protocol == IPPROTO_ICMPV6;
    bool may_discover = is_icmpv6 && !dps_packet_get(packet, DPS_SLOT_TP_DST);
    switch (needs) {
    case DPS_NEEDS_TCP:
        return has_header && protocol == IPPROTO_TCP;
    case DPS_NEEDS_UDP:
        return has_header && protocol == IPPROTO_UDP;
    case DPS_NEEDS_SCTP:
        return has_header && protocol == IPPROTO_SCTP;
    case DPS_NEEDS_ICMP:
        return is_icmpv6 || (!is_ipv6 && protocol == IPPROTO_ICMP);
    case DPS_NEEDS_ICMPV6:
        return is_icmpv6;
    case DPS_NEEDS_ND:
        return may_discover && (type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT);
    case DPS_NEEDS_ND_SOLICIT:
        return may_discover && type == ND_NEIGHBOR_SOLICIT;
    case DPS_NEEDS_ND_ADVERT:
        return may_discover && type == ND_NEIGHBOR_ADVERT;
    default:
        return has_header && (protocol || packet->slots[DPS_SLOT_IP_PROTO].unknown);
    }
}

bool dps_packet_has(const struct dps_packet *packet, enum dps_prerequisite needs)
{
    if (needs == DPS_NEEDS_NOTHING)
        return true;
    uint64_t type = dps_packet_ethertype(packet), state = dps_packet_get(packet, DPS_SLOT_CT_STATE);
    bool is_ip = type == ETHERTYPE_IP || type == ETHERTYPE_IPV6;
    switch (needs) {
    case DPS_NEEDS_ETHERNET:
        return !dps_packet_get(packet, DPS_SLOT_PACKET_TYPE);
    case DPS_NEEDS_VLAN:
        return dps_packet_get(packet, DPS_SLOT_VLAN_TCI) & DPS_VLAN_PRESENT;
    case DPS_NEEDS_MPLS:
        return type == ETH_P_MPLS_UC || type == ETH_P_MPLS_MC;
    case DPS_NEEDS_ARP:
        return type == ETHERTYPE_ARP || type == ETHERTYPE_REVARP;
    case DPS_NEEDS_IP:
        return is_ip;
    case DPS_NEEDS_IPV4:
        return type == ETHERTYPE_IP;
    case DPS_NEEDS_IPV6:
        return type == ETHERTYPE_IPV6;
    case DPS_NEEDS_NSH:
        return type == ETH_P_NSH;
    case DPS_NEEDS_CONNECTION:
        return state & (DPS_CT_NEW | DPS_CT_EST | DPS_CT_REL | DPS_CT_RPL) ||
               (state & DPS_CT_TRK && !(state & DPS_CT_INV));
    default:
        return is_ip && has_transport(packet, needs, type == ETHERTYPE_IPV6);
    }
}

const char *dps_prerequisite_words(enum dps_prerequisite needs)
{
    static const char *const words[] = {
        [DPS_NEEDS_NOTHING] = "",
        [DPS_NEEDS_ETHERNET] = "an Ethernet header",
        [DPS_NEEDS_VLAN] = "a VLAN tag",
        [DPS_NEEDS_MPLS] = "mpls",
        [DPS_NEEDS_ARP] = "arp",
        [DPS_NEEDS_IP] = "ip or ipv6",
        [DPS_NEEDS_IPV4] = "ip, tcp, udp or icmp",
        [DPS_NEEDS_IPV6] = "ipv6, tcp6, udp6 or icmp6",
        [DPS_NEEDS_PORTS] = "tcp, udp or sctp",
        [DPS_NEEDS_TCP] = "tcp or tcp6",
        [DPS_NEEDS_UDP] = "udp or udp6",
        [DPS_NEEDS_SCTP] = "sctp or sctp6",
        [DPS_NEEDS_ICMP] = "icmp or icmp6",
        [DPS_NEEDS_ICMPV6] = "icmp6",
        [DPS_NEEDS_ND] = "icmp6 with icmp_type=135 or 136",
        [DPS_NEEDS_ND_SOLICIT] = "icmp6 with icmp_type=135",
        [DPS_NEEDS_ND_ADVERT] = "icmp6 with icmp_type=136",
        [DPS_NEEDS_NSH] = "dl_type=0x894f",
        [DPS_NEEDS_CONNECTION] = "ct_state=trk",
    };
    return words[needs];
}
