/* The drops of a datapath: the flows that neither output nor recirculate. */
#include "ovs/flow/drop/finder.h"
#include "ovs/flow/parse/number.h"

/* OVN puts the cookie of its logical flow into a controller action, and into a drop's sample. */
static uint64_t cookie_behind(const struct dps_outcome *outcome)
{
    uint64_t cookie = 0;
    if (outcome->controller.len)
        dps_read_u64(dps_kv_find(outcome->controller, "rule_cookie"), &cookie);
    else if (!dps_read_u64(dps_kv_find(outcome->sample, "obs_point_id"), &cookie) &&
             dps_read_u64(dps_kv_find(outcome->sample, "cookie"), &cookie))
        cookie &= UINT32_MAX; /* psample has the domain in the upper half. */
    return cookie;
}

/* Sets the fate of an upcall from the actions of its logical flow.  False if the controller handles
 * the packet, which is then no drop. */
static bool judge_by_logical_flow(struct dps_drop *drop, const char *actions)
{
    static const char *const answers[] = { "reject {", "icmp4 {",     "icmp6 {",
                                           "_error {", "tcp_reset {", "sctp_abort {" };
    bool rejects = false;
    for (size_t i = 0; i < DPS_COUNT(answers); i++)
        rejects |= strstr(actions, answers[i]) != NULL;
    drop->fate = rejects ? DPS_REJECTED : DPS_LOST;
    drop->kind = DPS_BY_FLOW;
    /* An ACL that allowed the packet and logged it is not the cause of its drop. */
    if (!rejects && !strstr(actions, "verdict=drop"))
        drop->cookie = 0;
    return rejects || strstr(actions, "log(");
}

/* The datapath does not show why a packet goes to the controller.  With much traffic the usual
 * reason is an ACL's log, and OVN's other reasons, except ARP, end the packet too.  But if logs are
 * metered, an upcall without a meter is no log. */
static enum dps_fate guess_fate(const struct dps_outcome *outcome, uint64_t cookie,
                                bool logs_are_metered)
{
    return cookie && (outcome->has_meter || !logs_are_metered) ? DPS_LOST : DPS_UNDECIDED;
}

static bool has_metered_upcall(const struct dps_dump *dump)
{
    DPS_EACH (flow, &dump->flows) {
        struct dps_outcome outcome;
        if (!dps_slice_find(dps_flow_actions(flow), "controller("))
            continue;
        dps_outcome_read(&outcome, dump, flow);
        if (outcome.to_controller && outcome.has_meter && dps_outcome_ends_packet(&outcome))
            return true;
    }
    return false;
}

void dps_find_datapath_drops(struct dps_drop_finder *finder)
{
    const struct dps_ovn *ovn = finder->ovn;
    bool logs_are_metered = has_metered_upcall(finder->dump);
    DPS_EACH (flow, &finder->dump->flows) {
        struct dps_outcome outcome;
        dps_outcome_read(&outcome, finder->dump, flow);
        if (!dps_outcome_ends_packet(&outcome))
            continue;
        struct dps_drop drop = dps_drop_of(flow, DPS_LOST, DPS_BY_FLOW);
        drop.cookie = cookie_behind(&outcome);
        const struct dps_ovn_record *logical = ovn ? dps_ovn_logical_flow(ovn, drop.cookie) : NULL;
        if (outcome.to_controller && logical) {
            if (!judge_by_logical_flow(&drop, dps_ovn_text(logical, "actions")))
                continue;
        } else if (outcome.to_controller) {
            drop.kind = DPS_BY_CONTROLLER;
            drop.fate = guess_fate(&outcome, drop.cookie, logs_are_metered);
        }
        dps_drop_finder_add(finder, drop);
    }
}
