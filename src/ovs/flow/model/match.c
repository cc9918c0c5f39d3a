#include "ovs/flow/model/match.h"

static bool set_exact(struct dps_match *match, enum dps_slot slot, uint64_t value, uint64_t mask)
{
    return dps_match_set_term(match, (struct dps_match_term){ slot, value, mask });
}

static bool add_protocol(struct dps_match *match, const struct dps_flow_key *key)
{
    if (!key->eth_type)
        return set_exact(match, DPS_SLOT_PACKET_TYPE, 0, UINT32_MAX);
    return set_exact(match, DPS_SLOT_ETH_TYPE, key->eth_type, UINT16_MAX) &&
           (!key->ip_proto || set_exact(match, DPS_SLOT_IP_PROTO, key->ip_proto, UINT8_MAX));
}

bool dps_match_add(struct dps_match *match, const struct dps_kv *pair,
                   const struct dps_keyword *name, const struct dps_port_reader *ports)
{
    struct dps_subfield part;
    if (!name)
        return dps_read_subfield(pair->key, &part) && !dps_slot_is_port(part.at / 64) &&
               dps_read_load(part, pair->value, match);
    if (name->key->role == DPS_FLOW_ROLE_PROTOCOL)
        return add_protocol(match, name->key);
    return name->key->at && dps_read_field(dps_whole_field(name), pair->value, ports, match);
}

/* Each version of OpenFlow says "no tag" with another mask. */
static void unify_no_tag(struct dps_match *match)
{
    struct dps_match_term vlan = dps_match_get(match, DPS_SLOT_VLAN_TCI);
    if (vlan.mask & DPS_VLAN_PRESENT && !vlan.value)
        set_exact(match, DPS_SLOT_VLAN_TCI, 0, UINT16_MAX);
}

void dps_match_read(struct dps_match *match, const struct dps_flow *flow,
                    const struct dps_port_reader *ports, struct dps_buf *leftovers)
{
    match->n = 0;
    match->partial = false;
    /* An unknown key may be a condition, even where it stands among the counters. */
    struct dps_slice rest = flow->has_odd_keys ? dps_flow_head(flow) : dps_flow_match(flow);
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        const struct dps_keyword *name = dps_keyword_find(DPS_OPENFLOW_FIELDS, pair.key);
        enum dps_flow_role role = dps_flow_role_of(name);
        if (role == DPS_FLOW_ROLE_PRIORITY || dps_flow_role_is_info(role) ||
            dps_match_add(match, &pair, name, ports))
            continue;
        match->partial = true;
        struct dps_slice key = name ? dps_slice_of(name->usual->text) : pair.key, stem = key;
        if (leftovers && dps_keyword_find(DPS_OPENFLOW_FIELDS, dps_slice_cut(&stem, '[')))
            dps_buf_printf(leftovers, "%.*s=%.*s\n", DPS_SLICE_ARGS(key),
                           DPS_SLICE_ARGS(pair.value));
    }
    unify_no_tag(match);
}
