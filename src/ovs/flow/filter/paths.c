/* Where a clause's key may be: under its own name, or under another that means the same. */
#include "ovs/flow/filter/clause.h"
#include "ovs/flow/filter/equivalents.h"

#define TCP 6
#define UDP 17
#define SCTP 132

/* Each line works both ways.  The names of one OpenFlow field need none: openflow_keys.c has them.
 */
static const struct synonym {
    const char *a, *b;
    unsigned ip_proto;
} synonyms[] = {
    { "n_packets", "packets" },
    { "n_bytes", "bytes" },
    { "tp_src", "tcp_src", TCP },
    { "tp_dst", "tcp_dst", TCP },
    { "tp_src", "udp_src", UDP },
    { "tp_dst", "udp_dst", UDP },
    { "tp_src", "sctp_src", SCTP },
    { "tp_dst", "sctp_dst", SCTP },
    { "tp_src", "tcp.src", TCP },
    { "tp_dst", "tcp.dst", TCP },
    { "tp_src", "udp.src", UDP },
    { "tp_dst", "udp.dst", UDP },
    { "tp_src", "sctp.src", SCTP },
    { "tp_dst", "sctp.dst", SCTP },
    { "tcp_src", "tcp.src" },
    { "tcp_dst", "tcp.dst" },
    { "udp_src", "udp.src" },
    { "udp_dst", "udp.dst" },
    { "sctp_src", "sctp.src" },
    { "sctp_dst", "sctp.dst" },
    { "icmp_type", "icmpv6_type", 58 },
    { "icmp_code", "icmpv6_code", 58 },
    { "icmp_type", "icmp.type", 1 },
    { "icmp_code", "icmp.code", 1 },
    { "icmp_type", "icmpv6.type", 58 },
    { "icmp_code", "icmpv6.code", 58 },
    { "icmpv6_type", "icmpv6.type" },
    { "icmpv6_code", "icmpv6.code" },
    { "eth_src", "eth.src" },
    { "eth_dst", "eth.dst" },
    { "ip_src", "ipv4.src" },
    { "ip_dst", "ipv4.dst" },
    { "ipv6_src", "ipv6.src" },
    { "ipv6_dst", "ipv6.dst" },
    { "nw_proto", "ipv4.proto" },
    { "nw_proto", "ipv6.proto" },
    { "nw_tos", "ipv4.tos" },
    { "nw_ttl", "ipv4.ttl" },
    { "nw_ttl", "ipv6.hlimit" },
    { "arp_op", "arp.op" },
    { "arp_spa", "arp.sip" },
    { "arp_tpa", "arp.tip" },
    { "arp_sha", "arp.sha" },
    { "arp_tha", "arp.tha" },
    { "nd_target", "nd.target" },
    { "dl_vlan", "vlan.vid" },
    { "tun_id", "tunnel.tun_id" },
    { "tun_src", "tunnel.src" },
    { "tun_dst", "tunnel.dst" },
    { "pkt_mark", "skb_mark" },
    { "ip_frag", "ipv4.frag" },
    { "ip_frag", "ipv6.frag" },
    { "nw_tos", "ipv6.tclass" },
    { "ipv6_label", "ipv6.label" },
    { "nd_sll", "nd.sll" },
    { "nd_tll", "nd.tll" },
    { "vlan_pcp", "vlan.pcp" },
    { "mpls_label", "mpls.label" },
    { "tun_ipv6_src", "tunnel.ipv6_src" },
    { "tun_ipv6_dst", "tunnel.ipv6_dst" },
    { "ct_nw_src", "ct_tuple4.src" },
    { "ct_nw_dst", "ct_tuple4.dst" },
    { "ct_ipv6_src", "ct_tuple6.src" },
    { "ct_ipv6_dst", "ct_tuple6.dst" },
    { "ct_nw_proto", "ct_tuple4.proto" },
    { "ct_nw_proto", "ct_tuple6.proto" },
    { "ct_tp_src", "ct_tuple4.tp_src" },
    { "ct_tp_src", "ct_tuple6.tp_src" },
    { "ct_tp_dst", "ct_tuple4.tp_dst" },
    { "ct_tp_dst", "ct_tuple6.tp_dst" },
};

/* ovs-flowviz's help has this name for either address. */
static const char *const either_address[] = { "ip_src",   "ip_dst",   "ipv6_src", "ipv6_dst",
                                              "ipv4.src", "ipv4.dst", "ipv6.src", "ipv6.dst" };

/* Splits a key at its dots, except those in square brackets, as in NXM_OF_VLAN_TCI[0..11]. */
static bool split(struct dps_slice key, struct dps_path *path)
{
    bool in_range = false;
    const char *start = key.at, *end = dps_slice_end(key);
    for (const char *at = start; at <= end; at++) {
        if (at < end && (*at != '.' || in_range)) {
            in_range = *at == '[' || (in_range && *at != ']');
            continue;
        }
        if (at == start || path->n_parts == DPS_MAX_PATH_PARTS)
            return false;
        path->parts[path->n_parts++] = dps_slice_span(start, at);
        start = at + 1;
    }
    return true;
}

static bool is_part_of_a_field(enum dps_flow_kind kind, struct dps_slice word)
{
    for (const struct dps_name *name = dps_names_of(dps_fields_of(kind)); name->key; name++) {
        if (name->key->members && dps_member_find(name->key->members, word))
            return true;
    }
    return false;
}

static void look_up(struct dps_path *path, enum dps_flow_kind kind)
{
    path->field = dps_name_find(dps_fields_of(kind), path->parts[0]);
    path->action = path->field ? NULL : dps_name_find(dps_actions_of(kind), path->parts[0]);
    path->has_equivalents =
        kind == DPS_OPENFLOW && path->action && dps_action_has_equivalents(path->action);
    path->in_actions = !path->field;
    path->in_fields = !path->field && !path->action && is_part_of_a_field(kind, path->parts[0]);
}

static void add_synonym(struct dps_clause *clause, const char *key, unsigned ip_proto)
{
    struct dps_path path = { .ip_proto = ip_proto };
    split(dps_slice_of(key), &path);
    for (enum dps_flow_kind kind = DPS_OPENFLOW; kind <= DPS_DATAPATH; kind++) {
        struct dps_paths *paths = &clause->paths[kind];
        look_up(&path, kind);
        if (paths->n == DPS_MAX_PATHS || !path.field || !dps_path_key(&path))
            continue;
        paths->at[paths->n++] = path;
        /* A key with a synonym is a field: tp_dst is not the port in set(tunnel(tp_dst=)). */
        paths->at[0].in_actions = paths->at[0].in_fields = false;
    }
}

bool dps_clause_resolve(struct dps_clause *clause)
{
    struct dps_path own = { 0 };
    if (!split(clause->key, &own))
        return false;
    for (enum dps_flow_kind kind = DPS_OPENFLOW; kind <= DPS_DATAPATH; kind++) {
        look_up(&own, kind);
        clause->paths[kind] = (struct dps_paths){ { own }, 1 };
    }

    const struct dps_name *name = dps_name_find(DPS_OPENFLOW_FIELDS, clause->key);
    struct dps_slice usual = name ? dps_slice_of(name->usual->text) : clause->key;
    if (dps_role_of(name) == DPS_ROLE_PROTOCOL && name->key->eth_type)
        clause->protocol = name->key;
    else if (name && name != name->usual && dps_name_find(DPS_DATAPATH_FIELDS, usual))
        add_synonym(clause, name->usual->text, 0);

    for (const struct synonym *synonym = synonyms; synonym < synonyms + DPS_COUNT(synonyms);
         synonym++) {
        if (dps_slice_is(usual, synonym->a))
            add_synonym(clause, synonym->b, synonym->ip_proto);
        else if (dps_slice_is(usual, synonym->b))
            add_synonym(clause, synonym->a, synonym->ip_proto);
    }
    for (size_t i = 0; dps_slice_is(usual, "nw_addr") && i < DPS_COUNT(either_address); i++)
        add_synonym(clause, either_address[i], 0);
    return true;
}

const struct dps_key *dps_path_key(const struct dps_path *path)
{
    const struct dps_name *name = path->field ?: path->action;
    const struct dps_key *key = name ? name->key : NULL;
    for (size_t i = 1; key && i < path->n_parts; i++) {
        static const struct dps_key word = { "", DPS_WORD };
        bool listed = key->type == DPS_OBJECT && key->members;
        key = listed ? dps_member_find(key->members, path->parts[i]) ?: &word : NULL;
    }
    return key;
}
