#include "ovs/flow/drop/ovn_kinds.h"

#define PORT_SECURITY_PRIORITY 50

enum dps_drop_kind dps_acl_kind(long long priority, bool minds_connection)
{
    if (priority >= DPS_OVN_CONNECTION_PRIORITY && minds_connection)
        return DPS_BY_CONNECTION_STATE;
    return priority >= DPS_OVN_ACL_PRIORITY ? DPS_BY_ACL : DPS_BY_DEFAULT_DENY;
}

/* A switch floods to its router too, and the router learns from ARP before it drops it.  These are
 * the flows with which its input stage, and for router discovery its routing, do so. */
static bool ends_at_router(const struct dps_flow *flow, const struct dps_ovn_match *match)
{
    static const struct {
        uint16_t priority;
        enum dps_ovn_traffic traffic;
    } flows[] = {
        { 32, DPS_OVN_MULTICAST },    { 50, DPS_OVN_BROADCAST }, { 82, DPS_OVN_MULTICAST },
        { 83, DPS_OVN_MULTICAST },    { 85, DPS_OVN_DISCOVERY }, { 91, DPS_OVN_DISCOVERY },
        { 10550, DPS_OVN_DISCOVERY },
    };
    for (size_t i = 0; i < DPS_COUNT(flows); i++) {
        if (flow->priority == flows[i].priority && match->traffic == flows[i].traffic)
            return flow->table >= DPS_OVN_FIRST_LOGICAL_TABLE;
    }
    return false;
}

enum dps_drop_kind dps_ovn_drop_kind(const struct dps_flow *flow, const struct dps_outcome *outcome,
                                     const struct dps_ovn_match *match)
{
    unsigned marks = outcome->ovn_marks;
    if (marks & DPS_OVN_CLEARS_VERDICT && !flow->priority)
        return DPS_BY_DEFAULT_DENY;
    enum dps_drop_kind as_acl = dps_acl_kind(flow->priority, match->has_ct_state);
    bool denies =
        marks & (DPS_OVN_LOGS_DROP | DPS_OVN_REJECTS | DPS_OVN_BLOCKS_CONNECTION) ||
        (!outcome->changes && (match->has_deny_hint || as_acl == DPS_BY_CONNECTION_STATE));
    if (denies && flow->priority >= DPS_OVN_ACL_PRIORITY)
        return as_acl;
    if (outcome->changes)
        return DPS_BY_FLOW;
    if (match->has_failed_port_security && flow->priority == PORT_SECURITY_PRIORITY)
        return DPS_BY_PORT_SECURITY;
    if (ends_at_router(flow, match))
        return DPS_BY_ROUTER_INPUT;
    bool is_loopback =
        match->forbids_loopback && match->in_port && match->in_port == match->out_port;
    return is_loopback ? DPS_BY_LOOPBACK : DPS_BY_FLOW;
}

/* The stage of the logical flow tells what the registers do not. */
static enum dps_drop_kind kind_by_stage(const struct dps_ovn *ovn, const struct dps_drop *drop)
{
    const struct dps_ovn_record *logical = dps_ovn_logical_flow(ovn, drop->cookie);
    const char *stage = dps_ovn_stage(ovn, drop->cookie);
    if (!stage)
        return drop->kind;
    long long priority = dps_ovn_integer(logical, "priority");
    if (strstr(stage, "_acl") && drop->kind == DPS_BY_FLOW)
        return dps_acl_kind(priority, true);
    if (!strcmp(stage, "lr_in_policy"))
        return DPS_BY_ROUTER_POLICY;
    if (!strcmp(stage, "lr_in_ip_routing") && !priority)
        return DPS_BY_NO_ROUTE;
    if (strstr(stage, "_apply_port_sec") && priority == PORT_SECURITY_PRIORITY)
        return DPS_BY_PORT_SECURITY;
    /* Without the stage, any flow of a high priority that minds connections looks like an ACL's. */
    return drop->kind == DPS_BY_ACL && !strstr(stage, "_acl") ? DPS_BY_FLOW : drop->kind;
}

void dps_ovn_refine_drop(const struct dps_ovn *ovn, struct dps_drop *drop)
{
    /* A policy or an ACL may have the priority and the match of a router's own flow. */
    const char *stage = drop->kind == DPS_BY_ROUTER_INPUT ? dps_ovn_stage(ovn, drop->cookie) : NULL;
    if (stage && !dps_slice_starts(dps_slice_of(stage), "lr_in_ip_"))
        *drop = dps_drop_of(drop->flow, DPS_LOST, DPS_BY_FLOW);
    if (drop->packets && (drop->fate == DPS_LOST || drop->fate == DPS_REJECTED))
        drop->kind = kind_by_stage(ovn, drop);
}
