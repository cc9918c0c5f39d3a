/* The functions of case.h: they keep count of what is claimed of a case, and make a finding or a
 * stray drop of each claim. */
#include <math.h>
#include <stdio.h>

#include "analysis/losses/claim.h"
#include "analysis/losses/follow_command.h"
#include "analysis/netns/namespaces.h"
#include "analysis/route/addresses.h"

#define MAX_SERIES_NAMED 3

/* What flows with this share of a claim's packets have in common is said of the claim. */
#define MIN_SHARE_IN_FLOWS 0.95

void dps_case_claim_part(struct dps_loss_case *loss, struct dps_lost_flow *flow, double packets)
{
    struct dps_loss_claim *claim = loss->claim;
    struct dps_lost_flow part = *flow;
    part.packets = DPS_MIN(DPS_MIN(packets, flow->packets), loss->n_unclaimed);
    if (flow->is_claimed || !(part.packets > 0))
        return;
    if (packets < flow->packets)
        flow->packets -= part.packets;
    else
        flow->is_claimed = true;
    loss->n_unclaimed -= part.packets;
    claim->packets += part.packets;
    dps_interval_sums_extend(&claim->when, &flow->when);
    loss->analyzer->findings->failed |= !dps_array_push(&claim->flows, part);
}

void dps_case_claim_flow(struct dps_loss_case *loss, struct dps_lost_flow *flow)
{
    dps_case_claim_part(loss, flow, flow->packets);
}

void dps_case_claim_blind(struct dps_loss_case *loss, struct dps_lost_flow *flow, double packets)
{
    dps_lost_flows *claimed = &loss->claim->flows;
    size_t index = claimed->n;
    dps_case_claim_part(loss, flow, packets);
    if (index == claimed->n)
        return;
    struct dps_lost_flow *part = &claimed->at[index];
    part->protocol = part->source = part->source_port = "";
    part->destination = part->destination_port = "";
}

void dps_case_suspect_flow(struct dps_loss_case *loss, const struct dps_lost_flow *flow)
{
    loss->analyzer->findings->failed |= !dps_array_push(&loss->claim->suspects, *flow);
}

static bool has_address(const struct dps_lost_flow *flow)
{
    return *flow->source || *flow->destination;
}

void dps_case_claim_count(struct dps_loss_case *loss, double packets, struct dps_interval_sums when)
{
    struct dps_loss_claim *claim = loss->claim;
    if (!(packets > 0))
        return;
    double n_with_address = 0, n_without = 0;
    DPS_EACH (flow, &loss->flows) {
        if (!flow->is_claimed && !dps_is_ovs_cause(loss->cause))
            *(has_address(flow) ? &n_with_address : &n_without) += flow->packets;
    }
    claim->n_counted += packets;
    double taken = DPS_MIN(claim->n_counted - claim->packets, loss->n_unclaimed - n_with_address);
    if (taken <= 0)
        return;
    claim->packets += taken;
    loss->n_unclaimed -= taken;
    dps_interval_sums_extend(&claim->when, &when);

    /* The flows that remain must not have more packets than the case. */
    double excess = n_with_address + n_without - loss->n_unclaimed;
    DPS_EACH (flow, &loss->flows) {
        if (excess <= 0 || flow->is_claimed || has_address(flow))
            continue;
        double part = DPS_MIN(excess, flow->packets);
        excess -= part;
        flow->packets -= part;
        flow->is_claimed = flow->packets == 0;
    }
}

struct dps_lost_flow dps_case_claimed(const struct dps_loss_case *loss)
{
    return dps_flows_sum(&loss->claim->flows);
}

void dps_loss_put_words(struct dps_buf *out, const struct dps_loss *loss)
{
    if (loss->cause->words)
        dps_buf_puts(out, loss->cause->words);
    else
        dps_buf_printf(out, "by %s", loss->source);
    if (!loss->cause->key)
        dps_buf_printf(out, " as %s", loss->subject);
}

/* What all of the claimed packets have in common. */
static struct dps_lost_flow sum_up(const struct dps_loss_claim *claim,
                                   const struct dps_loss_story *story)
{
    struct dps_lost_flow sum = dps_flows_sum(&claim->flows);
    if (sum.packets < MIN_SHARE_IN_FLOWS * claim->packets)
        sum = dps_flow_unknown();
    sum.packets = claim->packets;
    sum.interface = story->interface ?: sum.interface;
    sum.protocol = *sum.protocol ? sum.protocol : story->protocol ?: "";
    sum.destination = *sum.destination ? sum.destination : story->destination ?: "";
    if (!*sum.destination_port)
        sum.destination_port = story->destination_port ?: "";
    return sum;
}

static void put_title(const struct dps_loss_case *loss, const struct dps_lost_flow *sum,
                      const struct dps_cause *cause, struct dps_buf *out)
{
    const struct dps_evidence *best = loss->claim->loss->best;
    const char *scope = best->role.is_host_wide ? DPS_ON_WHOLE_HOST : "";
    if (best->is_unsure && !best->doubt) {
        dps_buf_printf(out, "Open vSwitch's drop flows were hit %s times",
                       dps_human_total(sum->packets).text);
        return;
    }
    dps_flow_put_packets(out, sum);
    if (best->doubt) {
        struct dps_slice doubt = dps_slice_of(best->doubt);
        bool is_one = sum->packets == 1 && dps_slice_eat(&doubt, "were");
        dps_buf_printf(out, "%s %s%s", scope, is_one ? "was" : "", doubt.at);
        if (loss->why.len && loss->why.data[0] == ':')
            dps_buf_put_slice(out, dps_buf_slice(&loss->why));
        return;
    }
    dps_buf_puts(out, sum->packets == 1 ? " was dropped" : " were dropped");
    if (loss->why.len) {
        dps_buf_put_slice(out, dps_buf_slice(&loss->why));
    } else if (cause != loss->cause && cause->words) {
        dps_buf_printf(out, " %s", cause->words);
    } else {
        dps_buf_putc(out, ' ');
        dps_loss_put_words(out, loss->claim->loss);
    }
    dps_buf_puts(out, scope);
}

static void add_metric(struct dps_finding *finding, const char *metric)
{
    for (size_t i = 0; metric && i < DPS_FINDING_METRICS; i++) {
        finding->metrics[i] = finding->metrics[i] ?: metric;
        if (!strcmp(finding->metrics[i], metric))
            return;
    }
}

/* Whether another counter of the loss has nearly its count, but not quite. */
static bool has_skew(const struct dps_loss_claim *claim)
{
    double total = dps_loss_total(claim->loss);
    DPS_EACH (evidence, &claim->losses->evidence) {
        double gap = fabs(dps_line_total(evidence->raw_line) - total);
        if (&claim->losses->causes.at[evidence->loss] == claim->loss && gap > 0 &&
            gap <= total / 10 && claim->loss->best->n_explained == 0)
            return true;
    }
    return false;
}

/* The counters are those of the whole case, so a finding about a part of it gives only their names.
 */
static void put_counters(const struct dps_loss_case *loss, const struct dps_lost_flow *sum,
                         struct dps_finding *finding, struct dps_buf *out)
{
    const struct dps_loss *whole = loss->claim->loss;
    bool is_whole = sum->packets == dps_loss_total(whole);
    for (size_t i = 0; i < DPS_MIN(whole->series.n, (size_t)MAX_SERIES_NAMED); i++) {
        const struct dps_loss_series *series = &whole->series.at[i];
        add_metric(finding, series->metric);
        if (!is_whole)
            continue;
        dps_buf_printf(out, "%s%s", i ? "; " : "Counted by ", series->metric);
        if (*series->name && !(loss->netns && !strcmp(series->name, loss->netns)))
            dps_buf_printf(out, " (%s)", series->name);
        dps_buf_printf(out, ": %s", dps_human_total(series->total).text);
    }
    if (whole->n_placed > 0)
        add_metric(finding, "drop.packets");
    if (!is_whole) {
        if (*sum->reason && *sum->function)
            dps_buf_printf(out, "The kernel's reason is %s, in %s. ", sum->reason, sum->function);
        dps_buf_printf(out, "In all, %s were lost here for this cause.",
                       dps_human_total(dps_loss_total(whole)).text);
        return;
    }
    dps_buf_putc(out, '.');
    if (has_skew(loss->claim))
        dps_buf_puts(out, " The counters are not read at the same instant.");
    if (whole->best->burst.bursts.end_ns)
        dps_buf_printf(out, " Up to %s in a second.",
                       dps_human_count(whole->best->burst.peak_rate).text);
    if (whole->best->n_explained > 0)
        dps_buf_printf(out, " Another cause accounts for %s more.",
                       dps_human_total(whole->best->n_explained).text);
}

static void put_evidence(const struct dps_loss_case *loss, const struct dps_lost_flow *sum,
                         struct dps_finding *finding, struct dps_buf *out)
{
    const struct dps_evidence *best = loss->claim->loss->best;
    const struct dps_cost *cost = loss->analyzer->cost;
    struct dps_slice told = dps_slice_trim(dps_buf_slice(&loss->evidence));
    if (told.len)
        dps_buf_printf(out, "%.*s ", (int)told.len, told.at);
    put_counters(loss, sum, finding, out);
    if (best->is_unsure && !best->doubt)
        dps_buf_puts(out, " A packet that came to such a flow by resubmit may still have been sent "
                          "on, and may count more than once.");

    /* With several namespaces, the busiest links need have nothing to do with this loss. */
    double share = dps_ratio(sum->packets, cost->traffic.packets);
    if (share <= 1 && loss->netns && !best->is_unsure && dps_netns_count(loss->analyzer) <= 1)
        dps_buf_printf(out, " That is %s of the packets of %s.", dps_human_share(share).text,
                       cost->where);
}

/* Moves the keys of an explainer's facts to 'out', where they come first and so keep their values.
 * The words stay behind. */
static void move_keys(struct dps_facts *told, struct dps_facts *out)
{
    dps_facts_free(out);
    *out = (struct dps_facts){ .json = told->json, .keys = told->keys };
    *told = (struct dps_facts){ .words = told->words };
}

/* A datagram that is dropped as its process reads it no longer tells its namespace.  But it has
 * reached a socket, so that is the one which has its destination. */
static const char *netns_of(const struct dps_loss_case *loss, const struct dps_lost_flow *sum)
{
    struct dps_address_home home;
    bool was_read = loss->claim->loss->scope == DPS_UNKNOWN_NAMESPACE &&
                    dps_matches_any("udp*_recvmsg *first_packet_length", sum->function);
    return was_read && dps_address_find(loss->analyzer, sum->destination, NULL, &home)
               ? home.netns
               : loss->netns;
}

static void put_place(const struct dps_loss_case *loss, const struct dps_lost_flow *sum,
                      struct dps_facts *where)
{
    const char *netns = netns_of(loss, sum), *interface = sum->interface;
    if (netns)
        dps_netns_describe(loss->analyzer, netns, where);
    else if (loss->claim->loss->scope == DPS_OTHER_NAMESPACES)
        dps_facts_say(where, ", ", "namespaces that were too many to keep apart");
    else if (loss->claim->loss->scope == DPS_UNKNOWN_NAMESPACE)
        dps_facts_say(where, ", ", "an unknown namespace");
    if (*interface)
        dps_facts_say(where, ", ", "interface %s", interface);
    dps_facts_text(where, "interface", interface);
}

static void put_facts(struct dps_loss_case *loss, const struct dps_lost_flow *sum,
                      struct dps_findings *out)
{
    move_keys(&loss->where, &out->where);
    put_place(loss, sum, &out->where);
    if (loss->where.words.len)
        dps_facts_say(&out->where, ", ", "%s", dps_buf_str(&loss->where.words));
    dps_facts_text(&out->where, "reason", sum->reason);
    dps_facts_text(&out->where, "function", sum->function);

    move_keys(&loss->whose, &out->whose);
    dps_facts_text(&out->whose, "protocol", sum->protocol);
    dps_facts_text(&out->whose, "destination", sum->destination);
    dps_facts_digits(&out->whose, "port", sum->destination_port);
    dps_claim_put_whose(loss, &out->whose);
    if (loss->whose.words.len)
        dps_facts_say(&out->whose, "; ", "%s", dps_buf_str(&loss->whose.words));
}

/* A socket's port is the one to go by, even if it looks like a client's. */
static struct dps_lost_flow with_story(struct dps_lost_flow flow,
                                       const struct dps_loss_story *story)
{
    flow.protocol = *flow.protocol ? flow.protocol : story->protocol ?: "";
    flow.destination = *flow.destination ? flow.destination : story->destination ?: "";
    if (story->destination_port && *story->destination_port) {
        flow.destination_port = story->destination_port;
        flow.source_port = "";
    }
    return flow;
}

/* A few packets of which little is known must not widen the filter to a whole protocol. */
static void put_follow(const struct dps_loss_case *loss, const struct dps_loss_story *story)
{
    const struct dps_loss_claim *claim = loss->claim;
    struct dps_findings *out = loss->analyzer->findings;
    double n_known = 0;
    DPS_EACH (flow, &claim->flows)
        n_known += dps_flow_can_be_followed(flow) ? flow->packets : 0;
    bool are_most_known = n_known >= MIN_SHARE_IN_FLOWS * claim->packets;

    dps_lost_flows flows = { 0 };
    bool ok = dps_array_extend(&flows, &claim->suspects);
    DPS_EACH (flow, &claim->flows) {
        if (!are_most_known || dps_flow_can_be_followed(flow))
            ok &= dps_array_push(&flows, with_story(*flow, story));
    }
    struct dps_lost_flow told = with_story(dps_flow_unknown(), story);
    if (!are_most_known && dps_flow_can_be_followed(&told))
        ok &= dps_array_push(&flows, told);
    out->failed |= !ok;
    dps_findings_follow(out, &flows);
    dps_array_free(&flows);
}

/* It comes before any limit.  Its rate ranks it as its size would, and does not change when a live
 * view starts afresh. */
double dps_loss_score(const struct dps_analyzer *analyzer, double packets)
{
    return 100 + 2 * log2(1 + packets * 1e9 / DPS_MAX(dps_analysis_run_ns(analyzer), 1));
}

static double score_of(const struct dps_loss_case *loss, const struct dps_lost_flow *sum)
{
    /* An ICMP "too big" answers a packet that was lost before it, and ranks below that one. */
    double packets = sum->packets / (strcmp(sum->message, "too_big") != 0 ? 1 : 2);
    const struct dps_analyzer *analyzer = loss->analyzer;
    double vagueness = loss->cause->flags & DPS_CAUSE_VAGUE ? 1e-6 : 0;

    if (!loss->claim->loss->best->role.is_host_wide)
        return dps_loss_score(analyzer, packets) - vagueness;

    /* A loss without a place comes before the limits from a hundredth of the traffic on. */
    double share = dps_ratio(packets, analyzer->cost->traffic.packets);
    double weight = isnan(share) ? packets / 1e5 : share;
    return 50 + 50 * weight / (weight + 0.005) - vagueness;
}

static void add_finding(struct dps_loss_case *loss, const struct dps_loss_story *story,
                        const struct dps_lost_flow *sum)
{
    const struct dps_loss_claim *claim = loss->claim;
    const struct dps_cause *cause = story->subject ? dps_cause_by_key(story->subject) : loss->cause;
    struct dps_findings *out = loss->analyzer->findings;
    bool is_unsure = claim->loss->best->is_unsure, is_hint = is_unsure || story->is_hint;
    struct dps_finding finding = {
        "drops",
        is_hint ? DPS_HINT : DPS_LOSS,
        .advice = loss->advice.len ? dps_buf_str(&loss->advice) : cause->advice,
        .packets = is_unsure ? 0 : sum->packets,
        .netns = loss->netns,
        .interface = *sum->interface ? sum->interface : NULL,
        .score = is_hint ? 49 : score_of(loss, sum),
    };
    add_metric(&finding, story->metric);
    dps_buf_puts(&out->subject, story->subject ?: claim->loss->subject);
    put_title(loss, sum, cause, &out->title);
    put_evidence(loss, sum, &finding, &out->evidence);
    put_facts(loss, sum, out);
    put_follow(loss, story);
    bool is_whole = sum->packets == dps_loss_total(claim->loss);
    dps_analysis_find(loss->analyzer, is_whole || !claim->when.end_ns ? loss->when : claim->when,
                      finding);
}

static void add_stray(const struct dps_loss_case *loss, const struct dps_loss_story *story,
                      const struct dps_lost_flow *sum)
{
    const struct dps_loss *whole = loss->claim->loss;
    struct dps_strays *strays = loss->claim->strays;
    if (whole->best->is_unsure)
        return;
    strays->packets += sum->packets;
    strays->n_kinds++;
    strays->are_host_wide |= whole->best->role.is_host_wide;

    /* One packet that is too big can stall a connection, so it is named first. */
    struct dps_stray stray = { dps_loss_is(whole, "size") && !story->is_routine ? INFINITY
                               : sum->is_routine || story->is_routine           ? -1 / sum->packets
                                                                                : sum->packets };
    struct dps_buf words = { 0 };
    struct dps_facts place = { 0 };
    dps_flow_put_packets(&words, sum);
    if (story->is_routine && loss->why.len) {
        dps_buf_append(&words, &loss->why);
    } else {
        dps_buf_putc(&words, ' ');
        dps_loss_put_words(&words, whole);
    }
    put_place(loss, sum, &place);
    if (place.words.len)
        dps_buf_printf(&words, " (%s)", dps_facts_words(&place));
    snprintf(stray.words, sizeof stray.words, "%s", dps_buf_str(&words));
    dps_best_offer(&strays->named, &stray);
    dps_facts_free(&place);
    dps_buf_free(&words);
}

/* Orders flows by how little anyone has asked for them: traffic, ARP, and a link's own chatter. */
static int chatter_level(const struct dps_lost_flow *flow)
{
    bool is_arp = !strcmp(flow->protocol, "arp");
    return !strcmp(flow->message, "discovery") || (is_arp && flow->is_routine) ? 2 : is_arp;
}

static int compare_chatter(const void *a, const void *b)
{
    return chatter_level(a) - chatter_level(b);
}

/* What drops everything on a link also drops its ARP and MLD.  Those become stray drops, so that
 * the finding has the count, the protocol and the destination of the traffic that someone sent. */
static void set_chatter_aside(struct dps_loss_case *loss, const struct dps_loss_story *story)
{
    struct dps_loss_claim *claim = loss->claim;
    dps_array_sort(&claim->flows, compare_chatter);
    size_t n_all = claim->flows.n, n_kept = 1;
    while (n_kept < n_all && !compare_chatter(&claim->flows.at[n_kept], claim->flows.at))
        n_kept++;
    if (n_kept >= n_all)
        return;
    struct dps_lost_flow chatter =
        dps_flows_sum(&(dps_lost_flows){ .at = claim->flows.at + n_kept, .n = n_all - n_kept });
    claim->flows.n = n_kept;
    claim->packets -= chatter.packets;
    if (!dps_claim_is_finding(loss, story)) {
        claim->flows.n = n_all;
        claim->packets += chatter.packets;
        return;
    }
    claim->when = dps_flows_sum(&claim->flows).when;
    add_stray(loss, story, &chatter);
    struct dps_slice told = dps_buf_slice(&loss->evidence);
    const char *blank = told.len && dps_slice_last(told) != ' ' ? " " : "";
    dps_buf_printf(&loss->evidence, "%sThe count leaves out %s of the link's own, such as %s.",
                   blank, dps_human_counted((uint64_t)chatter.packets, "packet").text,
                   strcmp(claim->flows.at[n_kept].protocol, "arp") != 0 ? "IPv6's discovery"
                                                                        : "ARP");
}

void dps_case_report(struct dps_loss_case *loss, struct dps_loss_story story)
{
    struct dps_loss_claim *claim = loss->claim;
    if (claim->packets > 0 && !story.is_duplicate) {
        set_chatter_aside(loss, &story);
        struct dps_lost_flow sum = sum_up(claim, &story);
        if (dps_claim_is_finding(loss, &story))
            add_finding(loss, &story, &sum);
        else
            add_stray(loss, &story, &sum);
    }
    loss->analyzer->findings->failed |= loss->why.failed || loss->evidence.failed ||
                                        loss->advice.failed || loss->where.words.failed ||
                                        loss->whose.words.failed;
    dps_buf_clear(&loss->why);
    dps_buf_clear(&loss->evidence);
    dps_buf_clear(&loss->advice);
    dps_facts_clear(&loss->where);
    dps_facts_clear(&loss->whose);
    claim->packets = claim->n_counted = 0;
    claim->flows.n = claim->suspects.n = 0;
    claim->when = (struct dps_interval_sums){ 0 };
}
