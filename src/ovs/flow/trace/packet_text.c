/* Writes packets and their fields.  packet_reader.c has the reverse. */
#include "ovs/flow/trace/packet_text.h"

#include <pthread.h>

/* The fields that together show all of a packet once, by the names that ovs-ofctl prints.  A # is
 * each number of a family. */
#define SHOWN_FIELDS                                                                              \
    "in_port metadata reg# pkt_mark skb_priority dp_hash tun_id tun_src tun_dst tun_ipv6_src "    \
    "tun_ipv6_dst tun_flags tun_gbp_id tun_gbp_flags tun_metadata# ct_state ct_zone ct_mark "     \
    "ct_label ct_nw_proto ct_nw_src ct_nw_dst ct_ipv6_src ct_ipv6_dst ct_tp_src ct_tp_dst "       \
    "packet_type vlan_tci vlan_tci1 dl_src dl_dst dl_type mpls_label mpls_tc mpls_ttl mpls_bos "  \
    "nw_src nw_dst ipv6_src ipv6_dst ipv6_label nw_proto nw_tos nw_ecn nw_ttl nw_frag arp_spa "   \
    "arp_tpa arp_op arp_sha arp_tha tcp_src tcp_dst tcp_flags udp_src udp_dst sctp_src sctp_dst " \
    "icmp_type icmp_code nd_target nd_sll nd_tll nsh_spi nsh_si nsh_ttl"

static struct dps_subfield shown_fields[192];
static size_t n_shown_fields;

static void list_shown_fields(void)
{
    for (struct dps_slice rest = DPS_SLICE(SHOWN_FIELDS); rest.len;) {
        struct dps_slice pattern = dps_slice_cut(&rest, ' ');
        struct dps_slice stem = dps_slice_strip_right(pattern, "#");
        const struct dps_keyword *name = dps_keywords_of(DPS_OPENFLOW_FIELDS);
        for (; name->key && n_shown_fields < DPS_COUNT(shown_fields); name++) {
            struct dps_slice own = dps_slice_of(name->text);
            if (stem.len < pattern.len)
                own = dps_slice_strip_right(own, "0123456789");
            if (!dps_slice_equal(own, stem))
                continue;
            shown_fields[n_shown_fields] = dps_whole_field(name);
            shown_fields[n_shown_fields++].field = name;
        }
    }
}

static bool slots_differ(const struct dps_packet *before, const struct dps_packet *after,
                         struct dps_subfield field)
{
    if (field.at >= 64 * DPS_SLOT_TUN_OPTIONS)
        return dps_packet_get(after, DPS_SLOT_TUN_OPTION_MAP) & DPS_BIT(field.field->number);
    size_t first = field.at / 64, n = (field.at % 64 + field.bits + 63) / 64;
    return memcmp(&before->slots[first], &after->slots[first], n * sizeof *after->slots);
}

void dps_packet_each_change(const struct dps_packet *before, const struct dps_packet *after,
                            void (*visit)(void *arg, struct dps_subfield field,
                                          const struct dps_masked *bits),
                            void *arg)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_shown_fields);
    for (const struct dps_subfield *field = shown_fields; field < shown_fields + n_shown_fields;
         field++) {
        if (!slots_differ(before, after, *field) ||
            !dps_packet_has(after, field->field->key->needs))
            continue;
        struct dps_masked old, new;
        dps_packet_read(before, *field, &old);
        dps_packet_read(after, *field, &new);
        uint64_t kept = field->field->key->kept ?: UINT64_MAX;
        old.value.limbs[0] &= kept;
        new.value.limbs[0] &= kept;
        if (dps_wide_compare(&old.value, &new.value) || dps_wide_compare(&old.mask, &new.mask))
            visit(arg, *field, &new);
    }
}

void dps_put_packet_field(struct dps_buf *out, const struct dps_bridge *bridge,
                          struct dps_subfield field, const struct dps_masked *bits)
{
    struct dps_wide all;
    dps_wide_set_ones(&all, field.bits);
    uint64_t value = bits->value.limbs[0];
    bool is_tag = field.at == 64 * DPS_SLOT_VLAN_TCI && value >> 12 == 1;
    dps_buf_printf(out, "%s=", is_tag ? "dl_vlan" : field.field->text);
    if (dps_wide_compare(&bits->mask, &all))
        dps_buf_puts(out, "unknown");
    else if (is_tag)
        dps_buf_put_u64(out, value - DPS_VLAN_PRESENT);
    else if (dps_slot_is_port(field.at / 64))
        dps_put_port_name(out, bridge, value);
    else
        dps_put_field_value(out, field.field->key, bits);
}

/* The name that says most of the packet's protocols, or NULL. */
static const struct dps_keyword *protocol_of(const struct dps_packet *packet)
{
    const struct dps_keyword *best = NULL;
    for (const struct dps_keyword *name = dps_keywords_of(DPS_OPENFLOW_FIELDS); name->key; name++) {
        const struct dps_flow_key *key = name->key;
        if (key->eth_type && key->eth_type == dps_packet_ethertype(packet) &&
            (key->ip_proto ? key->ip_proto == dps_packet_get(packet, DPS_SLOT_IP_PROTO) : !best))
            best = name->usual;
    }
    return best;
}

struct packet_writer {
    struct dps_buf *out;
    const struct dps_bridge *bridge;
    const struct dps_keyword *protocol;
    size_t start;
};

static void put_field(void *arg, struct dps_subfield field, const struct dps_masked *bits)
{
    const struct packet_writer *writer = arg;
    enum dps_flow_role role = field.field->key->role;
    bool is_said =
        writer->protocol && (role == DPS_FLOW_ROLE_ETH_TYPE ||
                             (role == DPS_FLOW_ROLE_IP_PROTO && writer->protocol->key->ip_proto));
    if (is_said || (field.at == 64 * DPS_SLOT_IN_PORT && bits->value.limbs[0] == DPS_PORT_NONE))
        return;
    dps_buf_puts(writer->out, writer->out->len > writer->start ? "," : "");
    dps_put_packet_field(writer->out, writer->bridge, field, bits);
}

void dps_put_packet(struct dps_buf *out, const struct dps_bridge *bridge,
                    const struct dps_packet *packet)
{
    static const struct dps_packet zeros;
    struct packet_writer writer = { out, bridge, protocol_of(packet), out->len };
    dps_buf_puts(out, writer.protocol ? writer.protocol->text : "");
    dps_packet_each_change(&zeros, packet, put_field, &writer);
}
