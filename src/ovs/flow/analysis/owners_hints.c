/* Without the Northbound database a stage-hint is a bare number.  The logical flows that share it
 * still show what kind of record it stands for, and much of what that record says. */
#include "ovs/flow/analysis/owners_job.h"
#include "ovs/flow/drop/ovn_flows.h"

/* An ACL's priority is at most 32767; the flows that let DHCP replies pass come above that. */
#define HIGHEST_ACL_PRIORITY (DPS_OVN_ACL_PRIORITY + 32767)

/* A record has flows in several stages, so the first sign that fits any of them counts.  A router
 * port, for one, has flows in the stages of routes and of NAT too. */
static const struct sign {
    const char *in_stage, *in_match, *in_actions;
    enum dps_owner_kind kind;

    /* The name follows this text in the match or the actions, and ends before a quote, a blank, a
     * bracket or a semicolon. */
    const char *before_name;
} signs[] = {
    { "_dhcp_options", "", "", DPS_OWNER_DHCP, "inport == \"" },
    { "_dhcp_response", "", "", DPS_OWNER_DHCP, "inport == \"" },
    { "_acl", "", "log(name=\"", DPS_OWNER_ACL, "log(name=\"" },
    { "_acl", "", "", DPS_OWNER_ACL },
    { "_qos", "", "", DPS_OWNER_QOS },
    { "lr_in_policy_ecmp", "", "", DPS_OWNER_UNKNOWN },
    { "lr_in_policy", "", "", DPS_OWNER_ROUTER_POLICY },
    { "lr_in_admission", "inport == \"", "", DPS_OWNER_PORT, "inport == \"" },
    { "ls_in_l2_lkup", "", "fwd_group(", DPS_OWNER_FORWARDING_GROUP, "eth.dst == " },
    { "ls_in_l2_lkup", "eth.dst == ", "outport = \"", DPS_OWNER_PORT, "outport = \"" },
    { "", ".dst == ", "ct_lb", DPS_OWNER_LOAD_BALANCER, ".dst == " },
    { "lr_in_dnat", ".dst == ", "dnat", DPS_OWNER_NAT, ".dst == " },
    { "lr_out_snat", "", "ct_snat(", DPS_OWNER_NAT, "ct_snat(" },
    { "lr_in_unsnat", ".dst == ", "", DPS_OWNER_NAT, ".dst == " },
    { "lr_out_snat", "", "", DPS_OWNER_NAT, ".src == " },
    { "lr_in_dnat", ".dst == ", "", DPS_OWNER_NAT, ".dst == " },
    { "lr_in_ip_input", "inport == \"", "arp.op = 2", DPS_OWNER_UNKNOWN },
    { "lr_in_ip_routing_ecmp", "", "", DPS_OWNER_ROUTE },
    { "lr_in_ip_routing", "", "", DPS_OWNER_ROUTE },
    { "ls_", "inport == \"", "", DPS_OWNER_PORT, "inport == \"" },
    { "ls_", "outport == \"", "", DPS_OWNER_PORT, "outport == \"" },
    { "_hairpin", "", "", DPS_OWNER_FIXED_PIPELINE },
    { "lr_out_chk_dnat_local", "natted", "", DPS_OWNER_FIXED_PIPELINE },
};

static bool fits(const struct sign *sign, const struct dps_flow_batch *batch)
{
    long long priority = dps_ovn_integer(batch->record, "priority");
    if (sign->kind == DPS_OWNER_ACL &&
        (priority < DPS_OVN_ACL_PRIORITY || priority > HIGHEST_ACL_PRIORITY))
        return false;
    return strstr(batch->stage, sign->in_stage) &&
           strstr(dps_ovn_text(batch->record, "match"), sign->in_match) &&
           strstr(dps_ovn_text(batch->record, "actions"), sign->in_actions);
}

void dps_weigh_hint(struct dps_charge_job *job, uint32_t hint, const struct dps_flow_batch *batch)
{
    struct dps_hint_evidence *best = dps_map_add(&job->evidence, DPS_BYTES_OF(hint),
                                                 (struct dps_hint_evidence){ DPS_COUNT(signs) });
    job->failed |= !best;
    for (size_t rank = 0; best && rank < best->rank; rank++) {
        if (!fits(&signs[rank], batch))
            continue;
        /* Such a row only keeps a flow from the more general rows below it. */
        if (signs[rank].kind != DPS_OWNER_UNKNOWN)
            *best = (struct dps_hint_evidence){ rank, batch->record, batch->stage };
        return;
    }
}

/* Appends the value that follows 'before' in the actions, or else in the match. */
static void put_value(struct dps_buf *out, const struct dps_ovn_record *logical, const char *before)
{
    const char *at = strstr(dps_ovn_text(logical, "actions"), before)
                         ?: strstr(dps_ovn_text(logical, "match"), before);
    if (!at)
        return;
    at += strlen(before);
    dps_buf_add(out, at, strcspn(at, dps_slice_last(dps_slice_of(before)) == '"' ? "\"" : " );"));
}

void dps_put_route_prefix(struct dps_buf *out, const struct dps_ovn_record *logical)
{
    bool is_by_source = strstr(dps_ovn_text(logical, "match"), ".src == ");
    put_value(out, logical, is_by_source ? ".src == " : ".dst == ");
    dps_buf_puts(out, is_by_source ? " src-ip" : "");
}

/* Appends the match as the user wrote it, in brackets.  ovn-northd puts conditions on registers
 * before it. */
static void put_own_match(struct dps_buf *out, const struct dps_ovn_record *logical)
{
    struct dps_slice match = dps_slice_of(dps_ovn_text(logical, "match"));
    bool has_conditions = false;
    while (dps_slice_starts(dps_slice_skip_any(match, "("), "reg") &&
           dps_slice_eat_through(&match, " && "))
        has_conditions = true;
    bool has_brackets =
        has_conditions && dps_slice_first(match) == '(' && dps_slice_last(match) == ')';
    dps_buf_printf(out, has_brackets ? "%.*s" : "(%.*s)", DPS_SLICE_ARGS(match));
}

static void put_rule(struct dps_buf *out, enum dps_owner_kind kind,
                     const struct dps_hint_evidence *evidence)
{
    const struct dps_ovn_record *logical = evidence->logical;
    long long priority = dps_ovn_integer(logical, "priority");
    if (kind == DPS_OWNER_ACL || kind == DPS_OWNER_QOS)
        dps_buf_puts(out, strstr(evidence->stage, "_in_") ? "from-lport " : "to-lport ");
    if (kind == DPS_OWNER_ACL || kind == DPS_OWNER_QOS || kind == DPS_OWNER_ROUTER_POLICY) {
        dps_buf_printf(out, "%lld ", priority - (kind == DPS_OWNER_ACL ? DPS_OVN_ACL_PRIORITY : 0));
        put_own_match(out, logical);
    } else if (kind == DPS_OWNER_ROUTE && strstr(evidence->stage, "_ecmp")) {
        dps_buf_puts(out, "ECMP via ");
        put_value(out, logical, "reg0 = ");
    } else if (kind == DPS_OWNER_ROUTE) {
        dps_put_route_prefix(out, logical);
    }
}

enum dps_owner_kind dps_describe_hint(struct dps_charge_job *job, uint32_t hint)
{
    const struct dps_ovn_record **balancer = dps_map_find(&job->balancers, DPS_BYTES_OF(hint));
    struct dps_ovn_records same_uuid = dps_ovn_find(job->ovn, hint);
    if (balancer || dps_record_is(same_uuid.at, "Load_Balancer"))
        return dps_describe_record(job, balancer ? *balancer : same_uuid.at);

    const struct dps_hint_evidence *evidence = dps_map_find(&job->evidence, DPS_BYTES_OF(hint));
    const struct sign *sign = evidence && evidence->logical ? &signs[evidence->rank] : NULL;
    if (sign && sign->kind == DPS_OWNER_FIXED_PIPELINE)
        return sign->kind;
    if (sign && sign->before_name) {
        bool is_own = sign->kind == DPS_OWNER_ACL || sign->kind == DPS_OWNER_PORT;
        struct dps_buf *text = sign->kind == DPS_OWNER_NAT ? &job->rule : &job->name;
        dps_buf_puts(text, is_own ? "" : "for ");
        put_value(text, evidence->logical, sign->before_name);
    }
    if (sign)
        put_rule(&job->rule, sign->kind, evidence);
    if (!job->name.len && !job->rule.len)
        dps_buf_printf(&job->name, "Northbound record %08x", hint);
    return sign ? sign->kind : DPS_OWNER_UNKNOWN;
}
