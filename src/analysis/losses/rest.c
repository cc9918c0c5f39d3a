/* Reports what no other analysis has explained: by interface, and at sockets by destination.  That
 * nobody listens on a port is explained here, since the flows say all that there is to say. */
#include "analysis/losses/claim.h"
#include "analysis/socket/sockets.h"

/* A group gets a finding of its own from this share of the packets on, or from so many packets.
 * The others are reported together, so that a scan of all ports is one finding. */
#define MIN_GROUP_SHARE 0.1
#define MIN_GROUP_PACKETS DPS_MIN_DROPS
#define MAX_GROUPS 8

/* Says who has the port, if a socket was seen that the packets have missed. */
static bool advise_on_holder(struct dps_loss_case *loss, const struct dps_lost_flow *sum)
{
    const char *addresses[] = { sum->destination,
                                strchr(sum->destination, ':') ? "::1" : "127.0.0.1" };
    for (size_t i = 0; loss->netns && *sum->destination && i < DPS_COUNT(addresses); i++) {
        struct dps_socket_holder holder;
        if (!dps_socket_find_holder(loss->analyzer, loss->netns, sum->protocol, addresses[i],
                                    sum->destination_port, &holder) ||
            !*holder.process)
            continue;
        dps_buf_printf(&loss->advice, "%s (pid %s) had port %s ", holder.process, holder.pid,
                       sum->destination_port);
        if (i)
            dps_buf_printf(&loss->advice, "on %s only: bind it to %s, or to all addresses.",
                           addresses[i], sum->destination);
        else
            dps_buf_puts(&loss->advice, "at another time, or for another peer: start it before its "
                                        "senders, and keep it running.");
        return true;
    }
    return false;
}

static void explain_no_socket(struct dps_loss_case *loss)
{
    struct dps_lost_flow sum = dps_case_claimed(loss);
    if (!*sum.protocol)
        return;
    if (!*sum.destination_port) {
        dps_buf_puts(&loss->why, ": nobody listens on their ports");
        dps_buf_puts(&loss->advice,
                     "Start the receivers, or correct the senders' ports. One sender "
                     "that tries many ports is scanning them.");
        return;
    }
    dps_buf_puts(&loss->why, ": nobody listens on that port");
    if (advise_on_holder(loss, &sum))
        return;
    dps_buf_puts(&loss->advice, "Start the receiver on ");
    dps_flow_put_protocol(&loss->advice, sum.protocol);
    dps_buf_printf(&loss->advice,
                   "port %s in this namespace, or correct the sender's address and port.",
                   sum.destination_port);
}

/* Where the kernel's reason or function says more than the cause does. */
static const struct {
    const char *cause, *patterns, *why, *advice;
} particular_words[] = {
    { "malformed", "TCP_CSUM UDP_CSUM ICMP_CSUM IP_CSUM *first_packet_length udp*_recvmsg",
      ": their checksum is wrong",
      "Correct the sender, or the program or NAT that rewrites them. If they come from a virtual "
      "machine or through a userspace switch, turn the sender's checksum offload off." },
    { "malformed", "PKT_TOO_SMALL *HDR_TRUNC", ": they are shorter than their headers say",
      "Correct the sender, or the program or the device on the way that cuts them short." },
    { "tunnel", "VXLAN_VNI_NOT_FOUND", ": no VXLAN interface on that port has their VNI",
      "Give both ends the same VNI, and bring the VXLAN interface up." },
    { "no_target", "*allowed_ingress", ": the bridge's port is not a member of their VLAN",
      "Add their VLAN to the port, or give it a PVID for untagged frames." },
    { "no_target", "br_*", ": the bridge had no port to send them to",
      "The port with their MAC address is down, isolated, blocked or outside of their VLAN, or is "
      "the one that they came in by; or no port floods. Change that setting of the port." },
};

static void explain_reason(struct dps_loss_case *loss)
{
    struct dps_lost_flow sum = dps_case_claimed(loss);
    for (size_t i = 0; i < DPS_COUNT(particular_words) && !loss->why.len; i++) {
        const char *patterns = particular_words[i].patterns;
        if (dps_case_is(loss, particular_words[i].cause) &&
            (dps_matches_any(patterns, sum.reason) || dps_matches_any(patterns, sum.function))) {
            dps_buf_puts(&loss->why, particular_words[i].why);
            dps_buf_puts(&loss->advice, particular_words[i].advice);
        }
    }
}

static void report_flows(struct dps_loss_case *loss)
{
    if (dps_case_is(loss, "no_socket"))
        explain_no_socket(loss);
    else
        explain_reason(loss);
    dps_case_report(loss, (struct dps_loss_story){ 0 });
}

/* The ledger forgets flows in a long recording, but not how many packets were routine. */
static void report_routine(struct dps_loss_case *loss)
{
    double n_forgotten = loss->claim->loss->n_routine;
    DPS_EACH (flow, &loss->flows) {
        if (!flow->is_routine)
            continue;
        n_forgotten -= flow->packets;
        dps_case_claim_flow(loss, flow);
    }
    if (n_forgotten > 0)
        dps_case_claim_count(loss, loss->claim->packets + n_forgotten, loss->when);
    dps_case_report(loss, (struct dps_loss_story){ .is_routine = true });
}

static void report_groups(struct dps_loss_case *loss)
{
    bool is_at_socket = dps_case_is(loss, "no_socket") || dps_case_is(loss, "receive_buffer") ||
                        dps_case_is(loss, "listen_queue");
    unsigned labels = is_at_socket ? DPS_BY_SERVICE : DPS_BY_INTERFACE;
    labels |= dps_case_is(loss, "malformed") ? DPS_BY_REASON : 0;
    dps_lost_flows groups = { 0 };
    DPS_EACH (flow, &loss->flows) {
        if (!flow->is_claimed)
            loss->analyzer->findings->failed |= !dps_array_push(&groups, *flow);
    }
    dps_flows_group(&groups, labels);
    double least = DPS_MIN(MIN_GROUP_SHARE * dps_flows_sum(&groups).packets, MIN_GROUP_PACKETS);
    for (size_t i = 0; i < DPS_MIN(groups.n, (size_t)MAX_GROUPS); i++) {
        const struct dps_lost_flow *group = &groups.at[i];
        if (group->packets < least || (is_at_socket && !*group->destination_port))
            continue;
        DPS_EACH (flow, &loss->flows) {
            if (dps_flows_agree(flow, group, labels))
                dps_case_claim_flow(loss, flow);
        }
        report_flows(loss);
    }
    DPS_EACH (flow, &loss->flows)
        dps_case_claim_flow(loss, flow);
    report_flows(loss);
    dps_array_free(&groups);
}

/* What the rows of the best evidence counted on that interface. */
static double count_on(const struct dps_loss_claim *claim, const char *interface)
{
    const struct dps_loss *whole = claim->loss;
    double packets = 0;
    for (size_t i = 0; i < whole->series.n; i++) {
        const struct dps_loss_series *series = &whole->series.at[i];
        if (&claim->losses->evidence.at[series->evidence] == whole->best &&
            !strcmp(series->interface, interface))
            packets += series->total;
    }
    return packets;
}

/* Packets that are in no flow have the interface of their counters' rows, unless it is unknown
 * which rows' packets were taken out or claimed. */
static void report_counted(struct dps_loss_case *loss)
{
    const struct dps_loss *whole = loss->claim->loss;
    double n_raw = dps_line_total(whole->best->raw_line);
    bool is_intact = loss->n_unclaimed == n_raw;
    for (size_t i = 0; i < whole->series.n; i++) {
        const char *interface = whole->series.at[i].interface;
        double packets = *interface ? count_on(loss->claim, interface) : 0;
        for (size_t before = 0; before < i; before++)
            packets = strcmp(whole->series.at[before].interface, interface) != 0 ? packets : 0;
        if (packets == n_raw || (is_intact && packets >= DPS_MIN_DROPS)) {
            dps_case_claim_count(loss, packets, loss->when);
            dps_case_report(loss, (struct dps_loss_story){ .interface = interface });
        }
    }
    dps_case_claim_count(loss, loss->n_unclaimed, loss->when);
    dps_case_report(loss, (struct dps_loss_story){ 0 });
}

void dps_case_report_rest(struct dps_loss_case *loss)
{
    /* Which of the flows that Open vSwitch's cases share are the rest of this one is not known. */
    if (!dps_is_ovs_cause(loss->cause) ||
        dps_flows_sum(&loss->flows).packets <= loss->n_unclaimed) {
        report_routine(loss);
        report_groups(loss);
    }
    report_counted(loss);
}
