/* Where a clause's key may be: under its own name, or under another that means the same. */
#include "flow/filter/clause.h"

#define TCP 6
#define UDP 17
#define SCTP 132

/* Each line works both ways.  Spellings of one OpenFlow field need none: their table has them. */
static const struct synonym {
    const char *a, *b;
    unsigned ip_proto;
} synonyms[] = {
    { "n_packets", "packets" },         { "n_bytes", "bytes" },
    { "tp_src", "tcp_src", TCP },       { "tp_dst", "tcp_dst", TCP },
    { "tp_src", "udp_src", UDP },       { "tp_dst", "udp_dst", UDP },
    { "tp_src", "sctp_src", SCTP },     { "tp_dst", "sctp_dst", SCTP },
    { "tp_src", "tcp.src", TCP },       { "tp_dst", "tcp.dst", TCP },
    { "tp_src", "udp.src", UDP },       { "tp_dst", "udp.dst", UDP },
    { "tp_src", "sctp.src", SCTP },     { "tp_dst", "sctp.dst", SCTP },
    { "tcp_src", "tcp.src" },           { "tcp_dst", "tcp.dst" },
    { "udp_src", "udp.src" },           { "udp_dst", "udp.dst" },
    { "sctp_src", "sctp.src" },         { "sctp_dst", "sctp.dst" },
    { "icmp_type", "icmpv6_type", 58 }, { "icmp_code", "icmpv6_code", 58 },
    { "icmp_type", "icmp.type", 1 },    { "icmp_code", "icmp.code", 1 },
    { "icmp_type", "icmpv6.type", 58 }, { "icmp_code", "icmpv6.code", 58 },
    { "icmpv6_type", "icmpv6.type" },   { "icmpv6_code", "icmpv6.code" },
    { "eth_src", "eth.src" },           { "eth_dst", "eth.dst" },
    { "ip_src", "ipv4.src" },           { "ip_dst", "ipv4.dst" },
    { "ipv6_src", "ipv6.src" },         { "ipv6_dst", "ipv6.dst" },
    { "nw_proto", "ipv4.proto" },       { "nw_proto", "ipv6.proto" },
    { "nw_tos", "ipv4.tos" },           { "nw_ttl", "ipv4.ttl" },
    { "nw_ttl", "ipv6.hlimit" },        { "arp_op", "arp.op" },
    { "arp_spa", "arp.sip" },           { "arp_tpa", "arp.tip" },
    { "arp_sha", "arp.sha" },           { "arp_tha", "arp.tha" },
    { "nd_target", "nd.target" },       { "dl_vlan", "vlan.vid" },
    { "tun_id", "tunnel.tun_id" },      { "tun_src", "tunnel.src" },
    { "tun_dst", "tunnel.dst" },        { "pkt_mark", "skb_mark" },
};

/* ovs-flowviz's help has this name for either address. */
static const char *const either_address[] = { "ip_src",   "ip_dst",   "ipv6_src", "ipv6_dst",
                                              "ipv4.src", "ipv4.dst", "ipv6.src", "ipv6.dst" };

/* Dots within square brackets, as in NXM_OF_VLAN_TCI[0..11], part nothing. */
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

/* With 'only_known', it is left out for the kinds of flow that have no such field. */
static bool add_path(struct dps_clause *clause, struct dps_slice key, unsigned ip_proto,
                     bool only_known)
{
    struct dps_path path = { .ip_proto = ip_proto };
    if (!split(key, &path))
        return false;
    for (enum dps_flow_kind kind = DPS_OPENFLOW; kind <= DPS_DATAPATH; kind++) {
        struct dps_paths *paths = &clause->paths[kind];
        path.field = dps_name_find(dps_fields_of(kind), path.parts[0]);
        path.action = path.field ? NULL : dps_name_find(dps_actions_of(kind), path.parts[0]);
        if (paths->n < DPS_MAX_PATHS && (!only_known || (path.field && dps_path_key(&path))))
            paths->at[paths->n++] = path;
    }
    return true;
}

bool dps_clause_resolve(struct dps_clause *clause)
{
    if (!add_path(clause, clause->key, 0, false))
        return false;
    const struct dps_name *name = dps_name_find(DPS_OPENFLOW_FIELDS, clause->key);
    struct dps_slice usual = name ? dps_slice_of(name->usual->text) : clause->key;
    if (dps_role_of(name) == DPS_ROLE_PROTOCOL && name->key->eth_type)
        clause->protocol = name->key;
    else if (name && name != name->usual && dps_name_find(DPS_DATAPATH_FIELDS, usual))
        add_path(clause, usual, 0, true);

    for (const struct synonym *synonym = synonyms; synonym < synonyms + DPS_COUNT(synonyms);
         synonym++) {
        if (dps_slice_is(usual, synonym->a))
            add_path(clause, dps_slice_of(synonym->b), synonym->ip_proto, true);
        else if (dps_slice_is(usual, synonym->b))
            add_path(clause, dps_slice_of(synonym->a), synonym->ip_proto, true);
    }
    for (size_t i = 0; dps_slice_is(usual, "nw_addr") && i < DPS_COUNT(either_address); i++)
        add_path(clause, dps_slice_of(either_address[i]), 0, true);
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
