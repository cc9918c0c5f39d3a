/* Names the ACL, route or other rule of OVN that a step of a trace has followed. */
#include "ovs/db/ovn_acls.h"
#include "ovs/flow/view/trace.h"

const struct dps_ovn_record *dps_step_rule(const struct dps_ovn *ovn, const struct dps_step *lookup)
{
    if (!ovn || !lookup->lookup.flow || !dps_ovn_stage(ovn, lookup->lookup.flow->cookie))
        return NULL;
    uint64_t cookie = lookup->lookup.flow->cookie;
    struct dps_ovn_records causes = dps_ovn_causes(ovn, dps_ovn_logical_flow(ovn, cookie));
    if (causes.n != 1 ||
        dps_word_in(dps_slice_of(causes.at->kind->table),
                    "Logical_Switch_Port Logical_Router_Port Logical_Switch Logical_Router"))
        return NULL;
    return !strcmp(causes.at->kind->table, "ACL")
               ? dps_ovn_acl(ovn, cookie, lookup->lookup.datapath)
               : causes.at;
}

static const char *match_of(const struct dps_ovn_record *rule)
{
    const char *match = dps_ovn_text(rule, "match");
    return strcmp(match, "1") ? match : "every packet";
}

void dps_put_rule(struct dps_buf *text, const struct dps_ovn *ovn,
                  const struct dps_ovn_record *rule)
{
    const char *table = rule->kind->table, *name = dps_ovn_text(rule, "name");
    if (!strcmp(table, "ACL"))
        dps_buf_printf(text, "ACL%s%s, %s: %s", *name ? " " : "", name,
                       dps_ovn_text(rule, "action"), match_of(rule));
    else if (!strcmp(table, "Load_Balancer"))
        dps_buf_printf(text, "load balancer %s", name);
    else if (!strcmp(table, "NAT"))
        dps_buf_printf(text, "NAT %s: %s for %s", dps_ovn_text(rule, "type"),
                       dps_ovn_text(rule, "external_ip"), dps_ovn_text(rule, "logical_ip"));
    else if (!strcmp(table, "Logical_Router_Static_Route"))
        dps_buf_printf(text, "route %s via %s", dps_ovn_text(rule, "ip_prefix"),
                       dps_ovn_text(rule, "nexthop"));
    else if (!strcmp(table, "Logical_Router_Policy"))
        dps_buf_printf(text, "router policy, %s: %s", dps_ovn_text(rule, "action"),
                       dps_ovn_text(rule, "match"));
    else if (!strcmp(table, "QoS"))
        dps_buf_printf(text, "QoS: %s", match_of(rule));
    else if (!strcmp(table, "DHCP_Options"))
        dps_buf_printf(text, "DHCP for %s", dps_ovn_text(rule, "cidr"));
    else if (!strcmp(table, "Forwarding_Group"))
        dps_buf_printf(text, "forwarding group %s", name);
    else
        dps_ovn_quote_acl(ovn, rule, text);
}
