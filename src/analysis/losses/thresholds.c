/* Which losses are a finding.  Many packets are one by their number.  A few are one if they look
 * like somebody's attempt to get through, such as a ping, and not like a healthy host's leftovers.
 */
#include "analysis/losses/claim.h"
#include "analysis/route/addresses.h"

/* Like DPS_ATTEMPT_PERIOD_NS, for packets at something full. */
#define OVERFLOW_PERIOD_NS (360.0 * DPS_SECOND)

/* So many packets show that a sender insists. */
#define MIN_REPEATS 3

/* TCP finds its rate by losing packets, so a busy stream may lose this share at a full queue. */
#define TCP_PROBING_SHARE 0.001

static bool is_one_of(const struct dps_loss_case *loss, const char *causes)
{
    return loss->cause->key && dps_slice_index(dps_slice_of(loss->cause->key), causes) >= 0;
}

static bool is_unicast(const char *address)
{
    struct dps_slice text = dps_slice_of(address);
    if (strchr(address, ':'))
        return !dps_slice_starts(text, "ff");
    return text.len && strtoul(address, NULL, 10) < 224 && !dps_slice_ends(text, ".255");
}

static bool is_private(const char *address)
{
    struct dps_slice text = dps_slice_of(address);
    if (dps_slice_eat(&text, "172."))
        return strtoul(text.at, NULL, 10) / 16 == 1;
    return dps_slice_starts(text, "10.") || dps_slice_starts(text, "192.168.") ||
           dps_slice_starts(text, "fd");
}

/* The internet sends single packets to every port of every host. */
static bool is_from_nearby(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    struct dps_address_home home;
    return !*flow->in_interface || is_private(flow->source) ||
           dps_address_is_loopback(flow->source) ||
           dps_address_find(loss->analyzer, flow->source, loss->netns, &home);
}

static bool is_attempt(const struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    if (flow->is_routine || !is_unicast(flow->destination))
        return false;

    /* The sender is told of these, and may give up after one packet. */
    if (is_one_of(loss, "no_route forwarding neighbour size"))
        return true;
    if (dps_flow_is_tcp_stream(flow))
        return flow->packets >= MIN_REPEATS && loss->cause->key &&
               !(loss->cause->flags & DPS_CAUSE_OVERFLOW);
    if (!loss->cause->key)
        return flow->packets >= MIN_REPEATS;

    /* An answer, such as that of DNS, can come after its client has gone.  And a client of
     * "localhost" tries IPv6 first. */
    if (is_one_of(loss, "no_socket") &&
        (dps_flow_is_reply(flow) || (flow->packets < 2 && !strcmp(flow->destination, "::1"))))
        return false;
    return flow->packets >= 2 || is_from_nearby(loss, flow);
}

/* How many of the claimed packets that are in no flow look like attempts. */
static double count_blind_attempts(const struct dps_loss_case *loss,
                                   const struct dps_loss_story *story, double packets)
{
    const struct dps_loss_claim *claim = loss->claim;
    if (!loss->netns || claim->loss->n_routine >= dps_loss_total(claim->loss))
        return 0;

    /* Programs try IPv6 first, so a host without it fails to route such packets all the time. */
    if (is_one_of(loss, "no_route"))
        return DPS_MIN(claim->losses->scopes.at[claim->loss->scope].n_unrouted_ipv4, packets);
    if (is_one_of(loss, "size"))
        return packets;

    /* A listener's drops pass no tracepoint, and each holds a client up for a second or more. */
    bool has_socket = story->protocol && story->destination_port;
    if (has_socket && (is_one_of(loss, "listen_queue") || !strcmp(story->protocol, "udp")))
        return packets;
    bool is_policy = is_one_of(loss, "firewall tc xdp neighbour reverse_path ovs_flow "
                                     "ovs_table_miss ovs_meter ovs_reject");
    return is_policy && packets >= MIN_REPEATS ? packets : 0;
}

static bool is_tcp_probing(const struct dps_loss_case *loss, double packets)
{
    const struct dps_loss_claim *claim = loss->claim;
    if (!is_one_of(loss, "receive_buffer backlog") ||
        !(packets < TCP_PROBING_SHARE * loss->analyzer->cost->traffic.packets))
        return false;
    DPS_EACH (flow, &claim->flows) {
        if (!dps_flow_is_tcp_stream(flow))
            return false;
    }
    const dps_top_loss_series *series = &claim->loss->series;
    return claim->flows.n ||
           (series->n == 1 && !strcmp(series->at[0].metric, "drop.tcp_receive_buffer_errors"));
}

bool dps_claim_is_finding(const struct dps_loss_case *loss, const struct dps_loss_story *story)
{
    const struct dps_loss_claim *claim = loss->claim;
    if (story->is_fault || story->is_routine)
        return story->is_fault;
    const struct dps_evidence *evidence = claim->loss->best;
    double n_in_flows = 0, n_routine = 0;
    DPS_EACH (flow, &claim->flows) {
        n_in_flows += flow->packets;
        n_routine += flow->is_routine ? flow->packets : 0;
    }
    double run_ns = dps_analysis_run_ns(loss->analyzer), packets = claim->packets - n_routine;
    bool is_overflow = loss->cause->flags & DPS_CAUSE_OVERFLOW;
    if (packets >= DPS_MIN_DROPS && !is_tcp_probing(loss, packets) &&
        (evidence->burst.bursts.end_ns || (is_overflow && packets * OVERFLOW_PERIOD_NS >= run_ns)))
        return true;
    if (evidence->role.counts_hits || (evidence->is_unsure && !is_one_of(loss, "ovs_reject")))
        return false;
    double n_attempts = count_blind_attempts(loss, story, claim->packets - n_in_flows);
    double n_needed = DPS_MAX(1, run_ns / DPS_ATTEMPT_PERIOD_NS);
    for (size_t i = 0; i < claim->flows.n && n_attempts < n_needed; i++)
        n_attempts += is_attempt(loss, &claim->flows.at[i]) ? claim->flows.at[i].packets : 0;
    return n_attempts >= n_needed;
}
