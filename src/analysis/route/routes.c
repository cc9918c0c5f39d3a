/* Explains what routing has dropped: no route, a route or a rule that rejects, forwarding that is
 * off, the reverse-path filter, martians, and packets that ran out of hops. */
#include "analysis/ledger.h"
#include "analysis/route/addresses.h"
#include "analysis/route/faults.h"
#include "analysis/socket/sockets.h"

#define REJECTIONS "blackhole unreachable prohibit"

static bool has_reason(const struct dps_lost_flow *flow, const char *reason)
{
    return !strcmp(flow->reason, reason);
}

static const char *in_interface_of(const struct dps_lost_flow *flow)
{
    return *flow->in_interface ? flow->in_interface : flow->interface;
}

void dps_route_put_main_table(struct dps_loss_case *loss, const char *family)
{
    const struct dps_ledger_entry *table = NULL;
    DPS_EACH (entry, dps_ledger_entries(loss->analyzer, &dps_routes_analysis,
                                        &dps_route_watches[DPS_WATCH_MAIN_TABLES])) {
        /* The routes may have been mended since, so a table without a default route tells more. */
        if (dps_ledger_is(*entry, "netns", loss->netns) &&
            dps_ledger_is(*entry, "family", family) &&
            (!table || dps_ledger_is(*entry, "default", "none")))
            table = *entry;
    }
    if (!table)
        return;
    const char *routes = dps_ledger_label(table, "routes"), *version = family + strlen("ipv");
    bool lacks_default = dps_ledger_is(table, "default", "none");
    const char *blank = loss->evidence.len ? " " : "";
    if (!*routes)
        dps_buf_printf(&loss->evidence, "%sThe main table has no IPv%s route at all.", blank,
                       version);
    else
        dps_buf_printf(&loss->evidence, "%sThe main table has %s%s.", blank,
                       lacks_default ? "no default route, only " : "", routes);
    dps_facts_text(&loss->where, "default_route", dps_ledger_label(table, "default"));
}

static void name_route(struct dps_loss_case *loss, const struct dps_route_answer *answer)
{
    dps_facts_text(&loss->where, "route", answer->route);
    dps_facts_text(&loss->where, "table", answer->table);
    dps_facts_text(&loss->where, "rule", answer->rule);
    dps_facts_text(&loss->where, "setting", answer->setting);
}

/* The lookup comes a moment after the drop, so it counts only if it fits the kernel's reason.  IPv4
 * has a reason only for a missing route, and IPv6 has none only for a blackhole. */
static const struct dps_route_answer *rejection_of(const struct dps_lost_flow *flow,
                                                   const dps_route_answers *answers)
{
    const char *verdicts = has_reason(flow, "NOT_SPECIFIED")            ? REJECTIONS
                           : dps_flow_is_in(flow, "ip_error")           ? "no_route"
                           : strstr(flow->function, "ip6_pkt_discard")  ? "no_route unreachable"
                           : strstr(flow->function, "ip6_pkt_prohibit") ? "prohibit"
                                                                        : "no_route " REJECTIONS;
    return dps_route_answer_for(answers, flow, verdicts);
}

/* Whether the kernel's reason shows that there was a route, but one that leads nowhere. */
static bool is_rejected(const struct dps_lost_flow *flow)
{
    return has_reason(flow, "NOT_SPECIFIED") || strstr(flow->function, "ip6_pkt_prohibit");
}

static bool is_unrouted(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return dps_case_is(loss, "no_route");
}

static const char *identify_unrouted(const struct dps_loss_case *loss,
                                     const struct dps_lost_flow *flow,
                                     const dps_route_answers *answers, struct dps_buf *key)
{
    const struct dps_route_answer *answer = rejection_of(flow, answers);
    bool is_missing = *answer->verdict ? !strcmp(answer->verdict, "no_route") : !is_rejected(flow);
    dps_buf_printf(key, "%d %s %s %s", dps_flow_is_ipv6(flow),
                   is_missing ? "no_route" : answer->verdict, answer->route, answer->rule);
    return *answer->route || *answer->rule ? NULL : flow->destination;
}

static void tell_rejection(struct dps_loss_case *loss, const struct dps_lost_flow *flow,
                           const struct dps_route_answer *answer)
{
    name_route(loss, answer);
    if (*answer->route) {
        dps_buf_printf(&loss->why, " by the route \"%s\"", answer->route);
        dps_facts_say(&loss->where, ", ", "routing table %s", answer->table);
        dps_buf_puts(&loss->advice, "If that is not meant, delete the route, or add a more "
                                    "specific one for this destination.");
    } else if (*answer->rule) {
        dps_buf_printf(&loss->why, " by the routing rule \"%s\"", answer->rule);
        dps_buf_puts(&loss->advice, "If that is not meant, delete the rule, or put one for these "
                                    "packets before it.");
    } else {
        dps_buf_printf(&loss->why, " by a route or a rule of the type %s", answer->verdict);
        dps_buf_puts(&loss->advice, "If that is not meant, add a more specific route for them.");
    }
    dps_buf_puts(&loss->evidence, has_reason(flow, "IP_OUTNOROUTES")
                                      ? "They were sent from this namespace."
                                  : !strcmp(answer->verdict, "blackhole")
                                      ? "A blackhole does not tell the sender."
                                      : "The sender is told by ICMP, at a limited rate.");
    if (*answer->route && *answer->rule)
        dps_buf_printf(&loss->evidence, " The rule \"%s\" leads to that table.", answer->rule);
    if (strstr(answer->rule, "fwmark"))
        dps_buf_puts(&loss->evidence, " The packets' mark was not read; without one they would "
                                      "be routed differently.");
}

static void tell_unknown_rejection(struct dps_loss_case *loss, const struct dps_route_fault *fault)
{
    dps_buf_puts(&loss->why, ": routing rejected them, as a blackhole route does");
    dps_buf_puts(&loss->advice, "If that is not meant, add a more specific route for them.");
    if (*fault->flow->destination) {
        dps_buf_puts(&loss->evidence, "The route or the rule was not seen: it was gone a moment "
                                      "later, or there were too many flows to look up.");
        return;
    }
    dps_buf_puts(&loss->evidence, "There were too many flows to keep their destinations.");
    DPS_EACH (answer, fault->answers) {
        if (*answer->route && dps_slice_index(dps_slice_of(answer->verdict), REJECTIONS) >= 0) {
            dps_buf_printf(&loss->evidence, " Others met the route \"%s\".", answer->route);
            return;
        }
    }
}

static struct dps_loss_story tell_unrouted(struct dps_loss_case *loss,
                                           const struct dps_route_fault *fault)
{
    const struct dps_lost_flow *flow = fault->flow;
    const struct dps_route_answer *answer = rejection_of(flow, fault->answers);
    const char *address = dps_fault_address(fault);
    dps_fault_name_addresses(&loss->whose, fault);
    if (*answer->rule || (*answer->verdict && strcmp(answer->verdict, "no_route") != 0)) {
        tell_rejection(loss, flow, answer);
    } else if (is_rejected(flow)) {
        tell_unknown_rejection(loss, fault);
    } else {
        dps_buf_puts(&loss->why, ": there is no route to ");
        dps_fault_put_addresses(&loss->why, fault, "their destinations");
        dps_route_put_main_table(loss, dps_flow_is_ipv6(flow) ? "ipv6" : "ipv4");
        dps_buf_printf(&loss->advice,
                       "Add a route to %s, or a default route, in this namespace; or correct the "
                       "address that the sender uses.",
                       address ?: "those addresses");
    }
    return (struct dps_loss_story){ 0 };
}

static bool is_misaddressed(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return has_reason(flow, "IP_INADDRERRORS") && dps_flow_is_in(flow, "ip_error ip6_forward");
}

static const char *identify_link(const struct dps_loss_case *loss, const struct dps_lost_flow *flow,
                                 const dps_route_answers *answers, struct dps_buf *key)
{
    dps_buf_printf(key, "%d %s", dps_flow_is_ipv6(flow), flow->interface);
    return NULL;
}

static struct dps_loss_story tell_misaddressed(struct dps_loss_case *loss,
                                               const struct dps_route_fault *fault)
{
    const struct dps_route_answer *answer =
        dps_route_answer_for(fault->answers, fault->flow, "forwarding_off");
    const char *usual =
        dps_flow_is_ipv6(fault->flow) ? "net.ipv6.conf.all.forwarding" : "net.ipv4.ip_forward";
    const char *setting = *answer->setting ? answer->setting : usual;
    name_route(loss, answer);
    dps_buf_puts(&loss->why, ": they are for another host, and forwarding is off");
    if (*answer->setting)
        dps_facts_say(&loss->where, ", ", "%s", answer->setting);
    dps_buf_printf(&loss->advice,
                   "If this namespace is to route them, set %.*s=1 in it. If not, it lacks their "
                   "address, or the sender's route is wrong.",
                   (int)strcspn(setting, "="), setting);
    return (struct dps_loss_story){ 0 };
}

static bool is_filtered(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return has_reason(flow, "IP_RPFILTER");
}

static const char *identify_sender(const struct dps_loss_case *loss,
                                   const struct dps_lost_flow *flow,
                                   const dps_route_answers *answers, struct dps_buf *key)
{
    dps_buf_printf(key, "%s %s", flow->reason, flow->interface);
    return flow->source;
}

static struct dps_loss_story tell_filtered(struct dps_loss_case *loss,
                                           const struct dps_route_fault *fault)
{
    const struct dps_route_answer *back =
        dps_route_answer_for(fault->answers, fault->flow, "reverse_path");
    const char *in = in_interface_of(fault->flow), *sender = fault->flow->source;
    bool is_elsewhere = *back->out_interface && strcmp(back->out_interface, in) != 0;
    dps_fault_name_addresses(&loss->whose, fault);
    name_route(loss, back);
    dps_buf_puts(&loss->why, " by the reverse-path filter: no route back to ");
    dps_fault_put_addresses(&loss->why, fault, "their senders");
    dps_buf_printf(&loss->why, " leaves by %s", *in ? in : "the link that they came in by");
    if (*back->setting)
        dps_facts_say(&loss->where, ", ", "%s", back->setting);
    if (is_elsewhere) {
        dps_facts_text(&loss->where, "return_interface", back->out_interface);
        dps_buf_printf(&loss->evidence,
                       "They came in by %s, but the way back to %s is by %s (route %s).", in,
                       sender, back->out_interface, back->route);
    } else if (*back->verdict && !*back->out_interface) {
        dps_buf_printf(&loss->evidence, "They came in by %s, and there is no route to %s at all.",
                       in, sender);
    }
    dps_buf_printf(&loss->advice, "If the sender is genuine, add a route to it by %s",
                   *in ? in : "that link");
    if (is_elsewhere)
        dps_buf_printf(&loss->advice,
                       ", or set net.ipv4.conf.%s.rp_filter=2, which accepts any way back", in);
    else
        dps_buf_puts(&loss->advice, ", or set rp_filter=0 for both that link and \"all\"");
    dps_buf_putc(&loss->advice, '.');
    return (struct dps_loss_story){ 0 };
}

static bool is_martian(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return dps_case_is(loss, "martian");
}

static bool is_loopback(const char *address)
{
    return !strncmp(address, "127.", 4);
}

/* Before Linux 6.13 the kernel gives no reason, so the addresses decide. */
static struct dps_loss_story tell_martian(struct dps_loss_case *loss,
                                          const struct dps_route_fault *fault)
{
    const struct dps_lost_flow *flow = fault->flow;
    struct dps_address_home home;
    bool is_ours = dps_address_find(loss->analyzer, flow->source, loss->netns, &home) &&
                   !strcmp(home.netns, loss->netns);
    dps_fault_name_addresses(&loss->whose, fault);
    dps_buf_puts(&loss->why, " as martians");
    if (is_loopback(flow->source) || is_loopback(flow->destination)) {
        dps_buf_printf(&loss->why, ": %s is a loopback address",
                       is_loopback(flow->source) ? flow->source : flow->destination);
        dps_buf_printf(&loss->advice,
                       "If NAT is meant to lead there, set net.ipv4.conf.%s.route_localnet=1.",
                       in_interface_of(flow));
    } else if (is_ours || has_reason(flow, "IP_LOCAL_SOURCE")) {
        dps_buf_puts(&loss->why, ": this namespace has their source address itself, ");
        dps_fault_put_addresses(&loss->why, fault, "whichever that is");
        if (is_ours)
            dps_buf_printf(&loss->evidence, "%s is on its interface %s.", flow->source,
                           home.interface);
        dps_buf_printf(&loss->advice,
                       "Two hosts have one address, or the packets came back in a loop. If that "
                       "is meant, set net.ipv4.conf.%s.accept_local=1.",
                       in_interface_of(flow));
    } else {
        dps_buf_puts(&loss->why, has_reason(flow, "IP_INVALID_SOURCE")
                                     ? ": no packet may come from that source address"
                                     : ": routing does not accept their addresses");
        dps_buf_puts(&loss->advice, "Correct the sender's addresses, or the NAT rule or the "
                                    "program that rewrites them.");
    }
    return (struct dps_loss_story){ 0 };
}

static bool is_out_of_hops(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return has_reason(flow, "IP_INHDR") && dps_flow_is_in(flow, "ip_forward ip6_forward");
}

static const char *identify_destination(const struct dps_loss_case *loss,
                                        const struct dps_lost_flow *flow,
                                        const dps_route_answers *answers, struct dps_buf *key)
{
    identify_link(loss, flow, answers, key);
    return flow->destination;
}

static struct dps_loss_story tell_out_of_hops(struct dps_loss_case *loss,
                                              const struct dps_route_fault *fault)
{
    const struct dps_lost_flow *flow = fault->flow;
    const struct dps_route_answer *onward = dps_route_answer_for(fault->answers, flow, "routed");
    const char *field = dps_flow_is_ipv6(flow) ? "hop limit" : "TTL";
    dps_fault_name_addresses(&loss->whose, fault);
    name_route(loss, onward);
    dps_buf_printf(&loss->why, ": their %s ran out", field);
    dps_buf_puts(&loss->evidence, "The sender is told by ICMP, at a limited rate.");
    if (*onward->route)
        dps_buf_printf(&loss->evidence, " Their route here is %s.", onward->route);
    if (*flow->out_interface && !strcmp(flow->out_interface, in_interface_of(flow))) {
        dps_buf_printf(&loss->evidence, " They were to leave by %s, where they had come in.",
                       flow->out_interface);
        dps_buf_puts(&loss->advice, "That looks like a routing loop: correct the route here, or "
                                    "that of the next hop, which sends them back.");
    } else {
        dps_buf_printf(&loss->advice,
                       "Unless this is a traceroute, raise the sender's %s, or break the routing "
                       "loop that uses it up.",
                       field);
    }
    return (struct dps_loss_story){ 0 };
}

static const struct dps_fault_kind kinds[] = {
    { is_misaddressed, identify_link, tell_misaddressed },
    { is_unrouted, identify_unrouted, tell_unrouted },
    { is_filtered, identify_sender, tell_filtered },
    { is_martian, identify_sender, tell_martian },
    { is_out_of_hops, identify_destination, tell_out_of_hops },
};

static void report_senders(struct dps_loss_case *loss, const struct dps_ledger_entry *counters,
                           size_t metric, const char *family, double *n_at_listeners)
{
    double n_named = DPS_MIN(*n_at_listeners, counters->total[metric]);
    *n_at_listeners -= n_named;
    dps_case_claim_count(loss, n_named, counters->rose);
    dps_case_report(loss, (struct dps_loss_story){ .is_duplicate = true });

    dps_case_claim_count(loss, counters->total[metric] - n_named, counters->rose);
    dps_buf_printf(&loss->why, ": a sender in this namespace has no IPv%s route to its destination",
                   family + strlen("ipv"));
    dps_route_put_main_table(loss, family);
    dps_buf_printf(&loss->evidence,
                   "%sEach is a send or an answer that failed before a packet was made, so the "
                   "kernel keeps neither the address nor the process.",
                   loss->evidence.len ? " " : "");
    dps_buf_puts(&loss->advice,
                 "Add a default route in this namespace, or one to the destination.");
    const char *name = dps_route_watches[DPS_WATCH_SEND_FAILURES].metrics[metric];
    dps_case_report(loss, (struct dps_loss_story){ .metric = name });
}

/* What no flow accounts for is known only from the namespace's counters. */
static void explain_counters(struct dps_loss_case *loss)
{
    double n_at_listeners = dps_socket_count_unanswerable(loss->analyzer, loss->netns);
    DPS_EACH (entry, dps_ledger_entries(loss->analyzer, &dps_routes_analysis,
                                        &dps_route_watches[DPS_WATCH_SEND_FAILURES])) {
        if (!dps_ledger_is(*entry, "netns", loss->netns))
            continue;
        if ((*entry)->total[1] > 0)
            report_senders(loss, *entry, 1, "ipv4", &n_at_listeners);
        if ((*entry)->total[2] > 0)
            report_senders(loss, *entry, 2, "ipv6", &n_at_listeners);
    }
    dps_route_put_main_table(loss, "ipv4");
    if (loss->evidence.len)
        dps_case_claim_count(loss, loss->n_unclaimed, loss->when);
    dps_case_report(loss, (struct dps_loss_story){ 0 });
}

static void explain(struct dps_loss_case *loss, void *state)
{
    dps_faults_explain(loss, kinds, DPS_COUNT(kinds));
    if (loss->netns && dps_case_is(loss, "no_route") && loss->n_unclaimed > 0)
        explain_counters(loss);
}

const struct dps_analysis_class dps_routes_analysis =
    DPS_LEDGER_CLASS(dps_route_watches, .explain = explain);
