#include "ovs/flow/explain/offload.h"

#include "ovs/flow/parse/keys.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/parse/value.h"

/* Who refuses a flow. */
enum {
    BY_TC = 1,
    BY_DPDK = 2,
    BY_NIC = 4,    /* Its driver, once tc has the flow.  This varies with the model. */
    BY_OLD_TC = 8, /* A kernel whose tc lacks conntrack. */
};

enum place {
    IN_MATCH,
    IN_ACTIONS,
    IN_SET,
};

struct obstacle {
    unsigned refusers;
    enum place place;
    const char *keys;
    bool (*holds)(struct dps_slice value); /* NULL if the key is enough. */
    const char *why;
};

bool dps_is_wildcard(struct dps_slice value)
{
    for (struct dps_kv member; dps_kv_next(&value, &member);) {
        const char *slash = dps_slice_chr(member.text, '/');
        if (member.delimiter == '('
                ? !dps_is_wildcard(member.value)
                : !slash || !dps_slice_only(dps_slice_from(member.text, slash + 1), "0x:.}"))
            return false;
    }
    return true;
}

static bool has_member(struct dps_slice value, const char *key)
{
    struct dps_slice member = dps_kv_find(value, key);
    return member.at && (!member.len || !dps_is_wildcard(member));
}

static bool is_not_zero(struct dps_slice value)
{
    return !dps_slice_only(value, "0x/");
}

static bool is_not_ethernet(struct dps_slice value)
{
    return is_not_zero(dps_kv_find(value, "ns"));
}

static bool is_llc(struct dps_slice value)
{
    return dps_slice_is(value, "0/0xffff");
}

static bool is_arp(struct dps_slice value)
{
    return dps_slice_is(value, "0x0806");
}

static bool has_label(struct dps_slice value)
{
    return has_member(value, "label");
}

static bool has_second_label(struct dps_slice value)
{
    return has_member(value, "lse1");
}

static bool is_fragment(struct dps_slice value)
{
    return dps_word_in(dps_kv_find(value, "frag"), "first later");
}

static bool has_helper(struct dps_slice value)
{
    return has_member(value, "helper");
}

static bool commits(struct dps_slice value)
{
    return has_member(value, "commit") || has_member(value, "force_commit");
}

static bool has_tos(struct dps_slice value)
{
    return has_member(value, "tos") || has_member(value, "tclass");
}

static bool is_slow_path(struct dps_slice value)
{
    return has_member(value, "slow_path");
}

/* The flags of ct_state that 'value' tests, and which of them it wants set. */
static struct dps_flag_bits state_of(struct dps_slice value)
{
    struct dps_flag_bits flags;
    return dps_read_flags(DPS_CT_STATES, value, &flags) ? flags : (struct dps_flag_bits){ 0 };
}

static uint64_t state_bits(const char *names)
{
    return state_of(dps_slice_of(names)).value;
}

static bool tests_nat(struct dps_slice value)
{
    return state_of(value).mask & state_bits("+snat+dnat");
}

static bool is_not_established(struct dps_slice value)
{
    struct dps_flag_bits state = state_of(value);
    return state.value & state.mask & state_bits("+new+rel+inv");
}

/* The first row that holds is the one that is named. */
static const struct obstacle obstacles[] = {
    { BY_TC | BY_DPDK, IN_ACTIONS, "userspace", is_slow_path,
      "only ovs-vswitchd can handle these packets" },
    { BY_TC | BY_DPDK, IN_ACTIONS, "userspace", NULL, "an upcall cannot be offloaded" },
    { BY_TC | BY_DPDK, IN_ACTIONS, "sample psample", NULL, "sampling cannot be offloaded" },
    { BY_TC | BY_DPDK, IN_ACTIONS, "hash lb_output", NULL,
      "the hash of a select group or a bond cannot be offloaded" },
    { BY_TC | BY_DPDK, IN_MATCH, "dp_hash", NULL,
      "the hash of a select group or a bond cannot be matched" },
    { BY_TC | BY_DPDK, IN_MATCH, "skb_priority", NULL, "a queue cannot be matched" },
    { BY_TC | BY_DPDK, IN_MATCH, "skb_mark", is_not_zero, "a packet's mark cannot be matched" },
    { BY_TC | BY_DPDK, IN_MATCH, "ct_tuple4 ct_tuple6", NULL,
      "a connection's original addresses cannot be matched" },
    { BY_TC | BY_DPDK, IN_MATCH, "nd nd_ext", NULL, "neighbour discovery cannot be matched" },
    { BY_TC | BY_DPDK, IN_MATCH, "nsh", NULL, "NSH cannot be matched" },
    { BY_TC | BY_DPDK, IN_MATCH, "ipv6", has_label, "IPv6's flow label cannot be matched" },
    { BY_TC, IN_MATCH, "ct_state", tests_nat, "tc cannot match snat or dnat" },
    { BY_TC, IN_MATCH, "packet_type", is_not_ethernet, "tc takes only Ethernet packets" },
    { BY_TC, IN_MATCH, "eth_type", is_llc, "tc takes no frames without an Ethernet type" },
    { BY_TC, IN_MATCH, "mpls", has_second_label, "tc matches only one MPLS label" },
    { BY_TC, IN_MATCH, "ipv6", is_fragment, "tc takes no IPv6 fragments" },
    { BY_TC, IN_ACTIONS, "ct", has_helper, "tc has no conntrack helpers" },
    { BY_TC, IN_ACTIONS, "clone trunc dec_ttl push_eth pop_eth push_nsh pop_nsh add_mpls", NULL,
      "Open vSwitch cannot hand this action to tc" },
    { BY_TC | BY_DPDK, IN_SET, "skb_mark skb_priority priority arp nd nd_ext icmp icmpv6 sctp nsh",
      NULL, "this field cannot be rewritten" },
    { BY_TC | BY_DPDK, IN_SET, "ipv6", has_label, "this field cannot be rewritten" },
    { BY_OLD_TC, IN_ACTIONS, "ct ct_clear recirc", NULL,
      "tc has no flow with conntrack, for which the kernel needs act_ct and NET_TC_SKB_EXT" },
    { BY_OLD_TC, IN_MATCH, "ct_state ct_zone ct_mark ct_label", NULL,
      "tc has no flow with conntrack, for which the kernel needs act_ct and NET_TC_SKB_EXT" },
    { BY_DPDK, IN_ACTIONS, "ct ct_clear", NULL, "rte_flow is given no conntrack" },
    { BY_DPDK, IN_MATCH, "ct_state ct_zone ct_mark ct_label", NULL,
      "rte_flow is given no conntrack" },
    { BY_DPDK, IN_MATCH, "recirc_id", is_not_zero, "rte_flow is given no recirculation" },
    { BY_DPDK, IN_ACTIONS,
      "recirc meter check_pkt_len trunc dec_ttl push_mpls pop_mpls add_mpls push_eth pop_eth "
      "push_nsh pop_nsh",
      NULL, "Open vSwitch cannot hand this action to rte_flow" },
    { BY_DPDK, IN_SET, "ipv4 ipv6", has_tos, "rte_flow is given no rewrite of the DSCP" },
    { BY_DPDK, IN_MATCH, "arp mpls", NULL, "rte_flow is given only IP's headers" },
    { BY_NIC, IN_MATCH, "ct_state", is_not_established,
      "most NICs take only established connections" },
    { BY_NIC, IN_ACTIONS, "ct", commits, "most NICs do not commit connections" },
    { BY_NIC, IN_ACTIONS, "check_pkt_len meter push_mpls pop_mpls", NULL,
      "many NICs lack this action" },
    { BY_NIC, IN_MATCH, "ipv4", is_fragment, "many NICs take no fragments" },
    { BY_NIC, IN_MATCH, "eth_type", is_arp, "many NICs do not match ARP" },
};

/* The pair of 'list', which is in 'place', that the obstacle describes.  Empty if there is none. */
static struct dps_slice find_obstacle(const struct obstacle *obstacle, enum place place,
                                      struct dps_slice list)
{
    struct dps_slice found = { 0 };
    struct dps_kv pair;
    while (!found.len && (place == IN_ACTIONS ? dps_kv_next_datapath_action(&list, &pair)
                                              : dps_kv_next_datapath_key(&list, &pair))) {
        if (place == obstacle->place && dps_word_in(pair.key, obstacle->keys) &&
            !(place == IN_MATCH && dps_is_wildcard(pair.value)) &&
            (!obstacle->holds || obstacle->holds(pair.value)))
            found = pair.text;
        else if (!pair.broken && dps_word_in(pair.key, "encap clone check_pkt_len gt le set"))
            found =
                find_obstacle(obstacle, dps_slice_is(pair.key, "set") ? IN_SET : place, pair.value);
    }
    return found;
}

static struct dps_slice info_of(const struct dps_flow *flow, const char *key)
{
    return dps_kv_find(dps_slice_skip(dps_flow_head(flow), flow->match_end), key);
}

struct dps_offload_survey dps_survey_offload(const struct dps_dump *dump)
{
    static const struct obstacle ct = { .place = IN_ACTIONS, .keys = "ct recirc" };
    struct dps_offload_survey survey = { 0 };
    DPS_EACH (flow, &dump->flows) {
        struct dps_slice layer = info_of(flow, "dp"), offloaded = info_of(flow, "offloaded");
        bool is_tc = dps_slice_is(layer, "tc");
        survey.uses_tc |= is_tc;
        survey.uses_dpdk |= dps_slice_is(layer, "dpdk") || dps_slice_is(offloaded, "partial");
        survey.has_hardware |= dps_slice_is(offloaded, "yes");
        if (is_tc && !survey.tc_has_ct)
            survey.tc_has_ct =
                flow->recirc_id || find_obstacle(&ct, IN_ACTIONS, dps_flow_actions(flow)).len;
    }
    return survey;
}

static enum dps_offload_state state_of_flow(const struct dps_offload_survey *survey,
                                            const struct dps_flow *flow)
{
    struct dps_slice layer = info_of(flow, "dp"), offloaded = info_of(flow, "offloaded");
    if (dps_word_in(offloaded, "yes partial"))
        return dps_slice_is(offloaded, "yes") ? DPS_OFFLOADED : DPS_OFFLOAD_PARTIAL;
    if (dps_slice_is(layer, "tc"))
        return DPS_OFFLOAD_IN_TC;
    return layer.len && (survey->uses_tc || survey->uses_dpdk || survey->has_hardware)
               ? DPS_NOT_OFFLOADED
               : DPS_OFFLOAD_UNUSED;
}

struct dps_offload dps_infer_offload(const struct dps_offload_survey *survey,
                                     const struct dps_flow *flow)
{
    struct dps_offload offload = { state_of_flow(survey, flow) };
    if (offload.state == DPS_OFFLOAD_UNUSED || offload.state == DPS_OFFLOADED)
        return offload;
    if (offload.state == DPS_OFFLOAD_IN_TC && !survey->has_hardware) {
        offload.why = "no flow at all is in hardware, so the ports may not offload";
        return offload;
    }
    const unsigned refusers = offload.state == DPS_OFFLOAD_IN_TC ? BY_NIC
                              : !survey->uses_tc                 ? BY_DPDK
                              : survey->tc_has_ct                ? BY_TC
                                                                 : BY_TC | BY_OLD_TC;
    for (const struct obstacle *row = obstacles; row < obstacles + DPS_COUNT(obstacles); row++) {
        /* Of a vendor's own way to offload, nothing is known but what defeats both of these. */
        if (!survey->uses_tc && !survey->uses_dpdk ? row->refusers != (BY_TC | BY_DPDK)
                                                   : !(row->refusers & refusers))
            continue;
        offload.culprit = row->place == IN_MATCH
                              ? find_obstacle(row, IN_MATCH, dps_flow_match(flow))
                              : find_obstacle(row, IN_ACTIONS, dps_flow_actions(flow));
        if (offload.culprit.len) {
            offload.why = row->why;
            return offload;
        }
    }
    offload.why = "no match or action stands out, so one of its ports may not offload";
    return offload;
}
