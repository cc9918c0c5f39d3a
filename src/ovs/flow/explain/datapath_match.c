#include "ovs/flow/explain/datapath_match.h"

#include "ovs/flow/parse/pair.h"
#include "render/units.h"

/* Open vSwitch's own Ethernet type for the frames that have a length in its place. */
#define NO_ETHERTYPE 0x5ff

#define BARE_PAYLOAD 1 /* The namespace of the packet types that are Ethernet types. */

static const struct dps_tunnel_option ovn_option = { 0x102, 0x80, 4, 0 };

/* The OpenFlow field of each key, or of each of its members.  A member without a field is one that
 * no rule can match. */
static const struct key_fields {
    const char *keys, *fields;
} key_fields[] = {
    { "recirc_id", "recirc_id" },
    { "dp_hash", "dp_hash" },
    { "skb_priority priority", "skb_priority" },
    { "skb_mark", "pkt_mark" },
    { "ct_state", "ct_state" },
    { "ct_zone", "ct_zone" },
    { "ct_mark", "ct_mark" },
    { "ct_label", "ct_label" },
    { "tcp_flags", "tcp_flags" },
    { "eth_type", "eth_type" },
    { "tun_id", "tun_id" },
    { "eth", "src=eth_src,dst=eth_dst" },
    { "ipv4", "src=ip_src,dst=ip_dst,proto=nw_proto,tos=nw_tos,ttl=nw_ttl,frag=ip_frag" },
    { "ipv6", "src=ipv6_src,dst=ipv6_dst,label=ipv6_label,proto=nw_proto,tclass=nw_tos,"
              "hlimit=nw_ttl,frag=ip_frag" },
    { "tcp udp sctp", "src=tp_src,dst=tp_dst" },
    { "icmp icmpv6", "type=icmp_type,code=icmp_code" },
    { "arp", "sip=arp_spa,tip=arp_tpa,op=arp_op,sha=arp_sha,tha=arp_tha" },
    { "nd", "target=nd_target,sll=nd_sll,tll=nd_tll" },
    { "nd_ext", "nd_reserved=nd_reserved,nd_options_type=nd_options_type" },
    { "mpls", "label=mpls_label,tc=mpls_tc,ttl=mpls_ttl,bos=mpls_bos,lse0=mpls_lse0,"
              "lse1=mpls_lse1,lse2=mpls_lse2" },
    { "nsh", "flags=nsh_flags,ttl=nsh_ttl,mdtype=nsh_mdtype,np=nsh_np,spi=nsh_spi,si=nsh_si,"
             "c1=nsh_c1,c2=nsh_c2,c3=nsh_c3,c4=nsh_c4" },
    { "ct_tuple4", "src=ct_nw_src,dst=ct_nw_dst,proto=ct_nw_proto,tp_src=ct_tp_src,"
                   "tp_dst=ct_tp_dst" },
    { "ct_tuple6", "src=ct_ipv6_src,dst=ct_ipv6_dst,proto=ct_nw_proto,src_port=ct_tp_src,"
                   "dst_port=ct_tp_dst,tp_src=ct_tp_src,tp_dst=ct_tp_dst" },
    { "tunnel", "tun_id=tun_id,src=tun_src,dst=tun_dst,ipv6_src=tun_ipv6_src,"
                "ipv6_dst=tun_ipv6_dst,tos=tun_tos,ttl=tun_ttl,tp_src=,tp_dst=" },
    { "gbp", "id=tun_gbp_id,flags=tun_gbp_flags" },
    { "erspan", "ver=tun_erspan_ver,idx=tun_erspan_idx,dir=tun_erspan_dir,hwid=tun_erspan_hwid" },
    { "gtpu", "flags=tun_gtpu_flags,msgtype=tun_gtpu_msgtype" },
};

struct match_reader {
    struct dps_datapath_match *match;
    const struct dps_bridge_config *config;
    unsigned n_tags; /* The VLAN tags so far. */
};

static void set_exact(struct dps_datapath_match *match, enum dps_slot slot, uint64_t value,
                      uint64_t mask)
{
    dps_match_set_term(&match->bits, (struct dps_match_term){ slot, value, mask });
    dps_match_set_term(&match->example, (struct dps_match_term){ slot, value, mask });
}

static bool read_bits(struct dps_datapath_match *match, struct dps_subfield field,
                      struct dps_slice text)
{
    struct dps_slice rest = text;
    return dps_read_field(field, text, NULL, &match->bits) &&
           dps_read_field(field, dps_slice_cut(&rest, '/'), NULL, &match->example);
}

/* So many bits of a slot as a plain number, where OpenFlow's field would add a meaning. */
static struct dps_subfield plain_bits(enum dps_slot slot, unsigned first, unsigned n)
{
    return (struct dps_subfield){ dps_field_called("metadata").field, 64 * slot + first, n };
}

static bool read_field(struct dps_datapath_match *match, struct dps_slice name,
                       struct dps_slice text)
{
    /* The datapath's byte has the bits of ECN too. */
    if (dps_slice_is(name, "nw_tos"))
        return read_bits(match, plain_bits(DPS_SLOT_IP_TOS, 0, 8), text);
    return !name.len ||
           read_bits(match, dps_whole_field(dps_keyword_find(DPS_OPENFLOW_FIELDS, name)), text);
}

static struct dps_subfield option_field(const struct dps_tunnel_option *option)
{
    struct dps_subfield field = dps_whole_field(dps_keyword_find(
        DPS_OPENFLOW_FIELDS,
        dps_slice_of(
            dps_human_printf("tun_metadata%u", option->index % DPS_N_TUNNEL_OPTIONS).text)));
    field.bits = DPS_CLAMP(8U * option->length, 8U, field.bits);
    return field;
}

struct option_list {
    const struct dps_tunnel_option *at;
    size_t n;
};

static struct option_list options_of(const struct dps_bridge_config *config)
{
    return config && config->tunnel_options.n
               ? (struct option_list){ config->tunnel_options.at, config->tunnel_options.n }
               : (struct option_list){ &ovn_option, 1 };
}

static bool is_number(struct dps_slice text, uint64_t wanted)
{
    uint64_t number;
    return dps_read_u64(dps_slice_cut(&text, '/'), &number) && number == wanted;
}

/* {class=0x102,type=0x80,len=4,0x10002/0x7fffffff}{...}.  A switch skips the options that it has no
 * field for. */
static bool read_geneve(struct match_reader *reader, struct dps_slice text)
{
    struct option_list known = options_of(reader->config);
    bool ok = true;
    while (dps_slice_eat_through(&text, "{")) {
        struct dps_slice members = dps_slice_cut(&text, '}');
        struct dps_slice data = dps_slice_after_last(members, ',');
        DPS_EACH (option, &known) {
            if (is_number(dps_kv_find(members, "class"), option->option_class) &&
                is_number(dps_kv_find(members, "type"), option->type) && !dps_slice_chr(data, '='))
                ok &= read_bits(reader->match, option_field(option), data);
        }
    }
    return ok;
}

static bool read_key(struct match_reader *reader, const struct dps_kv *key);

static bool read_members(struct match_reader *reader, struct dps_slice fields,
                         struct dps_slice members)
{
    bool ok = true;
    for (struct dps_kv member; dps_kv_next(&members, &member);) {
        struct dps_slice field = { 0 }, rest = fields;
        while (rest.len && !field.at) {
            struct dps_slice row = dps_slice_cut(&rest, ',');
            field = dps_slice_equal(dps_slice_cut(&row, '='), member.key) ? row : field;
        }
        ok &= field.at ? read_field(reader->match, field, member.value)
                       : member.delimiter == '(' && read_key(reader, &member);
    }
    return ok;
}

static bool read_tag(struct match_reader *reader, struct dps_slice members)
{
    enum dps_slot slot = reader->n_tags++ ? DPS_SLOT_INNER_VLAN_TCI : DPS_SLOT_VLAN_TCI;
    struct dps_slice id = dps_kv_find(members, "vid"), priority = dps_kv_find(members, "pcp");
    set_exact(reader->match, slot, DPS_VLAN_PRESENT, DPS_VLAN_PRESENT);
    return (!id.at || read_bits(reader->match, plain_bits(slot, 0, 12), id)) &&
           (!priority.at || read_bits(reader->match, plain_bits(slot, 13, 3), priority));
}

static bool read_packet_type(struct dps_datapath_match *match, struct dps_slice members)
{
    struct dps_slice id = dps_kv_find(members, "id");
    uint64_t type;
    if (!is_number(dps_kv_find(members, "ns"), BARE_PAYLOAD))
        return true;
    if (!dps_read_u64(dps_slice_cut(&id, '/'), &type) || type > UINT16_MAX)
        return false;
    set_exact(match, DPS_SLOT_PACKET_TYPE, BARE_PAYLOAD << 16 | type, UINT32_MAX);
    set_exact(match, DPS_SLOT_ETH_TYPE, type, UINT16_MAX);
    return true;
}

/* Of a tunnel's flags, rules see only that of OAM. */
static bool read_tunnel_flags(struct dps_datapath_match *match, struct dps_slice flags)
{
    bool is_clear = dps_slice_find(flags, "-oam"), is_named = dps_slice_find(flags, "oam");
    if (is_named || !dps_is_one_of(dps_slice_first(flags), "+-"))
        set_exact(match, DPS_SLOT_TUN_HEADER, is_named && !is_clear, 1);
    return true;
}

static bool read_keys(struct match_reader *reader, struct dps_slice keys)
{
    struct dps_datapath_match *match = reader->match;
    for (struct dps_kv key; dps_kv_next_datapath_key(&keys, &key);) {
        if ((key.broken || key.delimiter != '(' || !read_key(reader, &key)) && !match->unread.len)
            match->unread = key.text;
    }
    return true;
}

static bool read_key(struct match_reader *reader, const struct dps_kv *key)
{
    struct dps_datapath_match *match = reader->match;
    if (dps_slice_is(key->key, "in_port")) {
        match->in_port = key->value;
        return true;
    }
    if (dps_slice_is(key->key, "encap")) {
        /* The type so far is the tag's, and OpenFlow's is that of the payload. */
        struct dps_match *both[] = { &match->bits, &match->example };
        for (size_t i = 0; i < DPS_COUNT(both); i++)
            dps_match_forget(both[i], DPS_SLOT_ETH_TYPE, DPS_SLOT_ETH_TYPE + 1);
        return read_keys(reader, key->value);
    }
    if (dps_slice_is(key->key, "eth_type") && dps_slice_is(key->value, "0/0xffff")) {
        set_exact(match, DPS_SLOT_ETH_TYPE, NO_ETHERTYPE, UINT16_MAX);
        return true;
    }
    if (dps_slice_is(key->key, "vlan"))
        return read_tag(reader, key->value);
    if (dps_slice_is(key->key, "packet_type"))
        return read_packet_type(match, key->value);
    if (dps_word_in(key->key, "geneve options"))
        return read_geneve(reader, key->value);
    if (dps_slice_is(key->key, "vxlan"))
        return read_keys(reader, key->value);
    if (dps_slice_is(key->key, "flags"))
        return read_tunnel_flags(match, key->value);
    match->is_tunnelled |= dps_slice_is(key->key, "tunnel");
    for (const struct key_fields *row = key_fields; row < key_fields + DPS_COUNT(key_fields);
         row++) {
        if (dps_word_in(key->key, row->keys))
            return strchr(row->fields, '=')
                       ? read_members(reader, dps_slice_of(row->fields), key->value)
                       : read_field(match, dps_slice_of(row->fields), key->value);
    }
    return false;
}

void dps_read_datapath_match(struct dps_datapath_match *match, struct dps_slice text,
                             const struct dps_bridge_config *config)
{
    match->bits.n = match->example.n = 0;
    match->in_port = match->unread = (struct dps_slice){ 0 };
    match->is_tunnelled = false;
    read_keys(&(struct match_reader){ match, config }, text);
}

void dps_match_forget(struct dps_match *match, enum dps_slot first, enum dps_slot end)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < match->n; i++) {
        if (match->terms[i].slot < first || match->terms[i].slot >= end)
            match->terms[n_kept++] = match->terms[i];
    }
    match->n = n_kept;
}

void dps_packet_of_match(struct dps_packet *packet, const struct dps_datapath_match *match,
                         const struct dps_bridge_config *config)
{
    *packet = (struct dps_packet){ 0 };
    dps_packet_forget(packet, DPS_SLOT_SKB_PRIORITY, DPS_SLOT_PKT_MARK + 1);
    dps_packet_forget(packet, DPS_SLOT_ETH_SRC, DPS_FIRST_TUNNEL_SLOT);
    if (match->is_tunnelled) {
        struct option_list known = options_of(config);
        DPS_EACH (option, &known) {
            struct dps_subfield field = option_field(option);
            dps_packet_write(packet, field, &(struct dps_masked){ .bits = field.bits });
        }
        dps_packet_forget(packet, DPS_SLOT_TUN_HEADER, DPS_SLOT_TUN_OPTIONS);
    }
    dps_packet_apply(packet, dps_match_terms(&match->bits));
}
