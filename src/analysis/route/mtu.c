/* Explains the packets that were too big for a link or a route, and fragments that never made a
 * whole. */
#include <math.h>

#include "analysis/ledger.h"
#include "analysis/losses/state.h"
#include "analysis/netns/namespaces.h"
#include "analysis/route/addresses.h"
#include "analysis/route/faults.h"

#define AVOID_FRAGMENTS                                                                            \
    "Send datagrams that fit the path's MTU, or let all fragments pass: a filter by port matches " \
    "only the first."

enum {
    LINKS,
    COUNTERS
};
enum {
    MTU,
    PEER_MTU
};

static const struct dps_watch watches[] = {
    [LINKS] = DPS_LEDGER_WATCH("route.link_mtu_bytes", "route.peer_mtu_bytes"),
    [COUNTERS] = DPS_LEDGER_WATCH("drop.ip_reassembly_errors"),
};

/* What a tunnel adds to a packet, without the outer IP header, and without options. */
static const struct tunnel_kind {
    const char *protocol, *port, *name;
    int header_bytes;
} tunnels[] = {
    { "udp", "4789", "VXLAN", 30 }, { "udp", "8472", "VXLAN", 30 }, { "udp", "6081", "Geneve", 30 },
    { "47", "", "GRE", 4 },         { "4", "", "IP-in-IP", 0 },     { "41", "", "IP-in-IP", 0 },
};

/* Of the rows that the link has had, the one with the smallest 'metric'; or NULL. */
static const struct dps_ledger_entry *find_link(const struct dps_loss_case *loss,
                                                const char *interface, size_t metric)
{
    const struct dps_ledger_entry *found = NULL;
    DPS_EACH (entry, dps_ledger_entries(loss->analyzer, &dps_mtu_analysis, &watches[LINKS])) {
        if ((*entry)->known & DPS_BIT(metric) && dps_ledger_is(*entry, "interface", interface) &&
            dps_ledger_is(*entry, "netns", loss->netns) &&
            (!found || (*entry)->last[metric] < found->last[metric]))
            found = *entry;
    }
    return found;
}

/* Begins the title's reason, which the name of what has the MTU is to end. */
static void put_sizes(struct dps_loss_case *loss, const struct dps_route_fault *fault, double mtu)
{
    dps_facts_number(&loss->where, "mtu", mtu);
    dps_facts_number(&loss->whose, "packet_bytes", fault->largest_bytes);
    bool is_one = dps_case_claimed(loss).packets == 1;
    dps_buf_puts(&loss->why, ": ");
    if (fault->largest_bytes > mtu)
        dps_buf_printf(&loss->why, "at %s%.0f bytes ", is_one ? "" : "up to ",
                       fault->largest_bytes);
    dps_buf_printf(&loss->why, "%s the MTU ", is_one ? "it exceeds" : "they exceed");
    if (mtu > 0)
        dps_buf_printf(&loss->why, "%.0f ", mtu);
    dps_buf_puts(&loss->why, "of ");
}

/* 'limit' is what has the MTU. */
static void advise(struct dps_loss_case *loss, const struct dps_route_fault *fault,
                   const char *limit, double mtu)
{
    const struct dps_lost_flow *flow = fault->flow;
    if (!(fault->largest_bytes > mtu)) {
        dps_buf_printf(&loss->advice, "Raise the MTU of %s, or lower that of the sender.", limit);
        return;
    }
    dps_buf_printf(&loss->advice, "Raise the MTU of %s to %.0f, or ", limit, fault->largest_bytes);
    for (const struct tunnel_kind *kind = tunnels; kind < tunnels + DPS_COUNT(tunnels); kind++) {
        if (strcmp(kind->protocol, flow->protocol) != 0 ||
            strcmp(kind->port, flow->destination_port) != 0)
            continue;
        int added = kind->header_bytes + (dps_flow_is_ipv6(flow) ? 40 : 20);
        dps_buf_printf(&loss->evidence, " They look like %s, which adds at least %d bytes.",
                       kind->name, added);
        dps_buf_printf(&loss->advice, "lower that of the %s tunnel to %.0f or less.", kind->name,
                       mtu - added);
        return;
    }
    dps_buf_printf(&loss->advice, "lower that of the sender to %.0f.", mtu);
}

static bool is_sized(const struct dps_loss_case *loss)
{
    return dps_case_is(loss, "size");
}

static const char *identify_link(const struct dps_loss_case *loss, const struct dps_lost_flow *flow,
                                 const dps_route_answers *answers, struct dps_buf *key)
{
    dps_buf_printf(key, "%s %s", flow->function, flow->interface);
    return NULL;
}

static bool is_at_veth(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return is_sized(loss) &&
           (strstr(flow->function, "dev_forward_skb") || dps_flow_is_in(flow, "veth_xmit"));
}

static struct dps_loss_story tell_veth(struct dps_loss_case *loss,
                                       const struct dps_route_fault *fault)
{
    const char *interface = fault->flow->interface;
    const struct dps_ledger_entry *link = find_link(loss, interface, PEER_MTU);
    if (!link || fault->largest_bytes <= link->last[PEER_MTU]) {
        dps_buf_printf(&loss->why, ": the other end of %s refused them", interface);
        dps_facts_number(&loss->whose, "packet_bytes", fault->largest_bytes);
        dps_buf_puts(&loss->evidence, "It does so while it is down, or if they exceed its MTU.");
        dps_buf_puts(&loss->advice, "Keep both ends up, and give them the same MTU.");
        return (struct dps_loss_story){ 0 };
    }
    struct dps_address_home peer = { dps_ledger_label(link, "peer_netns"),
                                     dps_ledger_label(link, "peer") };
    struct dps_buf name = { 0 };
    if (!strcmp(peer.netns, "?")) {
        dps_buf_printf(&name, "%s in another namespace", peer.interface);
    } else {
        dps_address_put_home(&name, peer);
        dps_facts_text(&loss->where, "peer_netns", peer.netns);
    }
    put_sizes(loss, fault, link->last[PEER_MTU]);
    dps_buf_printf(&loss->why, "%s, the other end of %s", peer.interface, interface);
    dps_facts_say(&loss->where, ", ", "whose veth peer is %s", dps_buf_str(&name));
    dps_facts_text(&loss->where, "peer", peer.interface);
    dps_buf_printf(&loss->evidence,
                   "%s has the MTU %.0f, so it lets them pass. A veth does not tell the sender by "
                   "ICMP.",
                   interface, link->last[MTU]);
    advise(loss, fault, dps_buf_str(&name), link->last[PEER_MTU]);
    dps_buf_free(&name);
    return (struct dps_loss_story){ .metric = watches[LINKS].metrics[PEER_MTU] };
}

static bool is_at_port(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return is_sized(loss) &&
           dps_flow_is_in(flow, "br_dev_queue_push_xmit br_nf_dev_queue_xmit ovs_vport_send");
}

/* The flow's own MTU may be that of a route to the bridge. */
static struct dps_loss_story tell_port(struct dps_loss_case *loss,
                                       const struct dps_route_fault *fault)
{
    const char *interface = fault->flow->interface;
    const struct dps_ledger_entry *link = find_link(loss, interface, MTU);
    const char *bridge = link ? dps_ledger_label(link, "bridge") : "";
    double mtu = fmin(link ? link->last[MTU] : NAN, fault->flow->mtu_bytes);
    if (fault->largest_bytes <= mtu)
        return (struct dps_loss_story){ 0 };
    put_sizes(loss, fault, mtu);
    dps_buf_printf(&loss->why, "bridge port %s", interface);
    if (*bridge)
        dps_facts_say(&loss->where, ", ", "bridge %s", bridge);
    dps_facts_text(&loss->where, "bridge", bridge);
    dps_buf_puts(&loss->evidence, "A bridge does not fragment, nor tell the sender by ICMP.");
    advise(loss, fault, interface, mtu);
    return (struct dps_loss_story){ 0 };
}

/* When a fragment cannot be sent, IP frees the rest of its datagram.  IPv6 also frees a datagram in
 * this function that it may not fragment, but that is larger than the MTU. */
static bool is_leftover(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return is_sized(loss) && !strcmp(flow->reason, "NOT_SPECIFIED") &&
           (dps_flow_is_in(flow, "ip_do_fragment") ||
            (dps_flow_is_in(flow, "ip6_fragment") && !(flow->largest_bytes > flow->mtu_bytes)));
}

/* What has refused the first of them has the finding. */
static struct dps_loss_story tell_leftover(struct dps_loss_case *loss,
                                           const struct dps_route_fault *fault)
{
    dps_buf_puts(&loss->why, " as the rest of datagrams that had lost a fragment");
    return (struct dps_loss_story){ .is_routine = true };
}

static bool is_too_big(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return is_sized(loss) && (!strcmp(flow->reason, "PKT_TOO_BIG") ||
                              dps_flow_is_in(flow, "ip_fragment ip6_fragment"));
}

static const char *out_interface_of(const struct dps_lost_flow *flow)
{
    return *flow->out_interface ? flow->out_interface : flow->interface;
}

static const char *identify_way(const struct dps_loss_case *loss, const struct dps_lost_flow *flow,
                                const dps_route_answers *answers, struct dps_buf *key)
{
    dps_buf_printf(key, "%s %s %.0f", flow->function, out_interface_of(flow), flow->mtu_bytes);
    return NULL;
}

/* Ends the sentence on the ICMP messages to 'sender'.  True if some were seen to be dropped. */
static bool put_fate_of_errors(struct dps_loss_case *loss, const char *sender)
{
    const struct dps_losses *losses = dps_analysis_state(loss->analyzer, &dps_losses_analysis);
    struct dps_address_home home = { 0 };
    dps_address_find(loss->analyzer, sender, NULL, &home);
    DPS_EACH (entry, dps_losses_flows(losses)) {
        const struct dps_loss *error = &losses->causes.at[dps_flow_loss_index(*entry)];
        const char *netns = dps_loss_netns(losses, error);

        /* Elsewhere it is the same sender only if a single namespace has its address. */
        if (!*sender || !netns || !error->cause->key || !((*entry)->total[0] > 0) ||
            (!home.netns && strcmp(netns, loss->netns) != 0) ||
            !dps_ledger_is(*entry, "message", "too_big") ||
            !dps_ledger_is(*entry, "destination", sender))
            continue;
        dps_buf_printf(&loss->evidence, ", but such messages are dropped %s in namespace %s.",
                       error->cause->words, dps_netns_name(loss->analyzer, netns));
        return true;
    }
    dps_buf_puts(&loss->evidence, "; if it goes on, it ignores that or does not get it.");
    return false;
}

static struct dps_loss_story tell_too_big(struct dps_loss_case *loss,
                                          const struct dps_route_fault *fault)
{
    const struct dps_lost_flow *flow = fault->flow;
    const char *interface = out_interface_of(flow);
    const struct dps_ledger_entry *link = find_link(loss, interface, MTU);
    double link_mtu = link ? link->last[MTU] : NAN;
    double mtu = flow->mtu_bytes > 0 ? flow->mtu_bytes : link_mtu;

    /* That the link's MTU is higher does not show it: that may have been raised since. */
    const struct dps_route_answer *answer = dps_route_answer_for(fault->answers, flow, "routed");
    const char *own = strstr(answer->route, " mtu ");
    bool is_of_route = own && strtod(own + strlen(" mtu "), NULL) == mtu && mtu != link_mtu;
    struct dps_buf limit = { 0 };
    dps_buf_printf(&limit, "%s%s", is_of_route ? "their route by " : "", interface);
    put_sizes(loss, fault, mtu);
    dps_buf_append(&loss->why, &limit);
    if (is_of_route) {
        dps_facts_text(&loss->where, "route", answer->route);
        dps_buf_printf(&loss->evidence, "The route is %s. ", answer->route);
    }
    dps_buf_puts(&loss->evidence,
                 dps_flow_is_ipv6(flow)
                     ? "IPv6 is not fragmented on the way. The sender is told by ICMPv6 \"packet "
                       "too big\""
                     : "They have DF set, so they may not be fragmented. The sender is told by "
                       "ICMP \"fragmentation needed\"");
    bool is_black_hole = put_fate_of_errors(loss, flow->source);
    advise(loss, fault, dps_buf_str(&limit), mtu);
    if (is_black_hole)
        dps_buf_printf(&loss->advice, " Or let those ICMP messages pass%s.",
                       strcmp(flow->protocol, "tcp") != 0 ? "" : ", or clamp TCP's MSS here");
    dps_buf_free(&limit);
    return (struct dps_loss_story){ interface };
}

static bool is_incomplete(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    return is_sized(loss) &&
           (!strcmp(flow->reason, "FRAG_REASM_TIMEOUT") ||
            dps_flow_is_in(flow, "ip_expire ip6frag_expire_frag_queue ip6_frag_expire"));
}

static const char *identify_sender(const struct dps_loss_case *loss,
                                   const struct dps_lost_flow *flow,
                                   const dps_route_answers *answers, struct dps_buf *key)
{
    dps_buf_printf(key, "%d", dps_flow_is_ipv6(flow));
    return flow->source;
}

static struct dps_loss_story tell_incomplete(struct dps_loss_case *loss,
                                             const struct dps_route_fault *fault)
{
    dps_fault_name_addresses(&loss->whose, fault);
    dps_buf_puts(&loss->why, ": they are fragments, and the rest of their datagrams never came");
    dps_buf_printf(&loss->evidence,
                   "Fragments are kept for %s, so the others were lost that much earlier.",
                   dps_flow_is_ipv6(fault->flow) ? "net.ipv6.ip6frag_time, by default 60 s"
                                                 : "net.ipv4.ipfrag_time, by default 30 s");
    dps_buf_puts(&loss->advice, AVOID_FRAGMENTS);
    return (struct dps_loss_story){ 0 };
}

static const struct dps_fault_kind kinds[] = {
    { is_at_veth, identify_link, tell_veth },
    { is_at_port, identify_link, tell_port },
    { is_leftover, identify_link, tell_leftover },
    { is_too_big, identify_way, tell_too_big },
    { is_incomplete, identify_sender, tell_incomplete },
};

/* The kernel counts a datagram, however many fragments of it had come. */
static void explain_reassembly(struct dps_loss_case *loss)
{
    DPS_EACH (entry, dps_ledger_entries(loss->analyzer, &dps_mtu_analysis, &watches[COUNTERS])) {
        if ((*entry)->total[0] <= 0 || !dps_ledger_is(*entry, "netns", loss->netns))
            continue;
        dps_case_claim_count(loss, (*entry)->total[0], (*entry)->rose);
        dps_buf_puts(&loss->why, ": their fragments could not be reassembled");
        dps_buf_puts(&loss->evidence, "A fragment was missing, by default for 30 s in IPv4 and 60 "
                                      "s in IPv6, or the fragments overlapped or had no room.");
        dps_buf_puts(&loss->advice,
                     AVOID_FRAGMENTS " If many come at once, raise net.ipv4.ipfrag_high_thresh or "
                                     "net.ipv6.ip6frag_high_thresh.");
        dps_case_report(loss, (struct dps_loss_story){ .metric = watches[COUNTERS].metrics[0] });
    }
}

static void explain(struct dps_loss_case *loss, void *state)
{
    dps_faults_explain(loss, kinds, DPS_COUNT(kinds));
    if (loss->netns && is_sized(loss) && loss->n_unclaimed > 0)
        explain_reassembly(loss);
}

const struct dps_analysis_class dps_mtu_analysis = DPS_LEDGER_CLASS(watches, .explain = explain);
