/* Where a clause's key may be: under its own name, or under another that means the same. */
#include <netinet/in.h>

#include "ovs/flow/filter/clause.h"

/* 'key' means any of 'others', and each of those means 'key'.  The names of one OpenFlow field need
 * no row: openflow_keys.c has them. */
static const struct synonym {
    const char *key, *others;
    unsigned ip_proto; /* Unless 0, the row holds only for flows of this protocol. */
} synonyms[] = {
    { "n_packets", "packets" },
    { "n_bytes", "bytes" },
    { "tp_src", "tcp_src tcp.src", IPPROTO_TCP },
    { "tp_dst", "tcp_dst tcp.dst", IPPROTO_TCP },
    { "tp_src", "udp_src udp.src", IPPROTO_UDP },
    { "tp_dst", "udp_dst udp.dst", IPPROTO_UDP },
    { "tp_src", "sctp_src sctp.src", IPPROTO_SCTP },
    { "tp_dst", "sctp_dst sctp.dst", IPPROTO_SCTP },
    { "tcp_src", "tcp.src" },
    { "tcp_dst", "tcp.dst" },
    { "udp_src", "udp.src" },
    { "udp_dst", "udp.dst" },
    { "sctp_src", "sctp.src" },
    { "sctp_dst", "sctp.dst" },
    { "icmp_type", "icmp.type", IPPROTO_ICMP },
    { "icmp_code", "icmp.code", IPPROTO_ICMP },
    { "icmp_type", "icmpv6_type icmpv6.type", IPPROTO_ICMPV6 },
    { "icmp_code", "icmpv6_code icmpv6.code", IPPROTO_ICMPV6 },
    { "icmpv6_type", "icmpv6.type" },
    { "icmpv6_code", "icmpv6.code" },
    { "eth_src", "eth.src" },
    { "eth_dst", "eth.dst" },
    { "ip_src", "ipv4.src" },
    { "ip_dst", "ipv4.dst" },
    { "ipv6_src", "ipv6.src" },
    { "ipv6_dst", "ipv6.dst" },
    { "nw_proto", "ipv4.proto ipv6.proto" },
    { "nw_tos", "ipv4.tos ipv6.tclass" },
    { "nw_ttl", "ipv4.ttl ipv6.hlimit" },
    { "ip_frag", "ipv4.frag ipv6.frag" },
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
    { "ct_nw_proto", "ct_tuple4.proto ct_tuple6.proto" },
    { "ct_tp_src", "ct_tuple4.tp_src ct_tuple6.tp_src" },
    { "ct_tp_dst", "ct_tuple4.tp_dst ct_tuple6.tp_dst" },

    /* This is no field, but ovs-flowviz's help has it for either address. */
    { "nw_addr", "ip_src ip_dst ipv6_src ipv6_dst ipv4.src ipv4.dst ipv6.src ipv6.dst" },
};

/* Splits a key at its dots, except those in square brackets, as in NXM_OF_VLAN_TCI[0..11]. */
static bool split(struct dps_slice key, struct dps_key_path *path)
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
    for (const struct dps_keyword *name = dps_keywords_of(dps_fields_of(kind)); name->key; name++) {
        if (name->key->members && dps_member_find(name->key->members, word))
            return true;
    }
    return false;
}

static void look_up(struct dps_key_path *path, enum dps_flow_kind kind)
{
    path->field = dps_keyword_find(dps_fields_of(kind), path->parts[0]);
    path->action = path->field ? NULL : dps_keyword_find(dps_actions_of(kind), path->parts[0]);
    path->has_equivalents =
        kind == DPS_OPENFLOW && path->action && dps_action_has_equivalents(path->action);
    path->in_actions = !path->field;
    path->in_fields = !path->field && !path->action && is_part_of_a_field(kind, path->parts[0]);
}

static void add_synonym(struct dps_clause *clause, struct dps_slice key, unsigned ip_proto)
{
    struct dps_key_path path = { .ip_proto = ip_proto };
    split(key, &path);
    for (enum dps_flow_kind kind = DPS_OPENFLOW; kind <= DPS_DATAPATH; kind++) {
        struct dps_key_paths *paths = &clause->paths[kind];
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
    struct dps_key_path own = { 0 };
    if (!split(clause->key, &own))
        return false;
    for (enum dps_flow_kind kind = DPS_OPENFLOW; kind <= DPS_DATAPATH; kind++) {
        look_up(&own, kind);
        clause->paths[kind] = (struct dps_key_paths){ { own }, 1 };
    }

    const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_FIELDS, clause->key);
    struct dps_slice usual = name ? dps_slice_of(name->usual->text) : clause->key;
    if (dps_flow_role_of(name) == DPS_FLOW_ROLE_PROTOCOL && name->key->eth_type)
        clause->protocol = name->key;
    else if (name && name != name->usual && dps_keyword_find(DPS_DATAPATH_FIELDS, usual))
        add_synonym(clause, usual, 0);

    for (const struct synonym *synonym = synonyms; synonym < synonyms + DPS_COUNT(synonyms);
         synonym++) {
        for (struct dps_slice rest = dps_slice_of(synonym->others); rest.len;) {
            struct dps_slice other = dps_slice_cut(&rest, ' ');
            if (dps_slice_is(usual, synonym->key))
                add_synonym(clause, other, synonym->ip_proto);
            else if (dps_slice_equal(usual, other))
                add_synonym(clause, dps_slice_of(synonym->key), synonym->ip_proto);
        }
    }
    return true;
}

const struct dps_flow_key *dps_path_key(const struct dps_key_path *path)
{
    const struct dps_keyword *name = path->field ?: path->action;
    const struct dps_flow_key *key = name ? name->key : NULL;
    for (size_t i = 1; key && i < path->n_parts; i++) {
        static const struct dps_flow_key word = { "", DPS_WORD };
        bool listed = key->type == DPS_OBJECT && key->members;
        key = listed ? dps_member_find(key->members, path->parts[i]) ?: &word : NULL;
    }
    return key;
}
