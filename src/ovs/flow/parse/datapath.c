/* What precedes a datapath flow's actions: its ufid, its match and its counters. */
#include "ovs/flow/parse/odd_keys.h"
#include "ovs/flow/parse/parse.h"

/* Whether a field is undamaged.  It also notes the unknown parts of the field in 'flow'. */
static bool check_field(struct dps_flow *flow, const struct dps_value *field)
{
    bool is_valid = !dps_is_garbled(field->type, field->text);
    for (const struct dps_value *part = field->first; part; part = part->next) {
        flow->has_odd_keys |= dps_is_unknown_part(field, part);
        /* The kernel's interface fixes the members of these headers, so any other is damage. */
        bool is_foreign = !part->first && !part->key && part->type != DPS_FLAG &&
                          dps_word_in(field->name, "eth ipv4 ipv6 tcp udp sctp icmp icmpv6 arp");
        is_valid &= check_field(flow, part) && !is_foreign;
    }
    return is_valid;
}

static bool read_key(struct dps_parsed *parsed, const struct dps_kv *pair,
                     const struct dps_flow_key *key, struct dps_dissector *dissector)
{
    struct dps_slice rest = pair->value;
    if (key->role == DPS_FLOW_ROLE_RECIRC_ID)
        return dps_read_u64(dps_slice_cut(&rest, '/'), &parsed->flow.recirc_id);
    dps_dissector_start(dissector, &parsed->flow);
    return check_field(&parsed->flow, dps_form_pair(dissector, NULL, pair, key)) &&
           pair->delimiter == '(';
}

static bool read_match_pair(struct dps_parsed *parsed, const struct dps_kv *pair,
                            const struct dps_keyword *name, struct dps_dissector *dissector)
{
    struct dps_flow *flow = &parsed->flow;
    bool attached = pair->text.at > flow->text && pair->text.at[-1] == ',';
    if (parsed->roles &
        (DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_PACKETS) | DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_DURATION)))
        return dps_parse_fail(parsed, DPS_DAMAGED, "a field follows the counters", pair->text);
    if (!name && pair->delimiter != '(' && !attached)
        return dps_parse_fail(parsed, DPS_STRAY, "this is no field", pair->text);
    if (name && !read_key(parsed, pair, name->key, dissector))
        return dps_parse_fail(parsed, DPS_DAMAGED, "this value is not valid", pair->text);

    if (!flow->match_end)
        flow->match = (uint32_t)(pair->text.at - flow->text);
    flow->match_end = (uint32_t)(dps_slice_end(pair->text) - flow->text);
    return true;
}

static bool check_complete(struct dps_parsed *parsed, struct dps_slice label)
{
    struct dps_flow *flow = &parsed->flow;
    struct dps_slice head = dps_slice_span(flow->text, label.at);
    if (!flow->match_end)
        return dps_parse_fail(parsed, DPS_DAMAGED, "it has no match", head);
    if (flow->has_packets != flow->has_bytes)
        return dps_parse_fail(parsed, DPS_DAMAGED, "one of its counters is missing",
                              dps_slice_skip(head, flow->match_end + 2));
    flow->headless = !(parsed->roles & (DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_IN_PORT) |
                                        DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_RECIRC_ID) |
                                        DPS_FLOW_ROLE_BIT(DPS_FLOW_ROLE_UFID)));
    return true;
}

bool dps_parse_datapath_head(struct dps_parsed *parsed, struct dps_slice *rest,
                             struct dps_dissector *dissector)
{
    for (struct dps_kv pair;
         dps_skip_separators(rest), !dps_actions_label_len(DPS_DATAPATH, *rest);) {
        if (parsed->n_known && dps_slice_starts(*rest, "ufid:"))
            return dps_parse_fail(parsed, DPS_STRAY, "another flow starts within it",
                                  dps_slice_take(*rest, 0));
        if (!dps_kv_next_datapath_key(rest, &pair))
            return dps_parse_fail(parsed, DPS_NO_ACTIONS, "it ends before its actions", *rest);
        const struct dps_keyword *name = dps_parse_key(parsed, DPS_DATAPATH_FIELDS, pair.key);
        parsed->flow.dumped |= dps_flow_role_of(name) == DPS_FLOW_ROLE_UFID;
        if (!dps_parse_head_pair(parsed, &pair, name))
            return false;
        bool is_info = name ? dps_flow_role_is_info(name->key->role) : pair.delimiter == ':';
        if (!is_info && !read_match_pair(parsed, &pair, name, dissector))
            return false;
    }
    return check_complete(parsed, *rest);
}
