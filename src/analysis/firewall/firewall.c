/* Explains netfilter's drops by its rules.  Each flow has suspects, the rules that can have dropped
 * it.  Where that is more than one, the counters decide as far as they can. */
#include "analysis/firewall/firewall.h"

#include <math.h>

#include "analysis/firewall/rule_findings.h"

/* Flows and counters are read at different moments, so a steady stream sets them this far apart. */
#define READING_SKEW 0.02
#define STEADY_NS (400 * DPS_MS)

/* A counter may be ahead of the flows by this many packets, and by as many as they have. */
#define MIN_JUMP 100

struct flow_inquiry {
    struct dps_lost_flow *flow;
    struct dps_suspects suspects;
    double n_left; /* The packets that no rule has been found for. */
};

/* Some of a flow's packets, and the rule that dropped them. */
struct rule_share {
    struct dps_suspect suspect;
    struct dps_lost_flow *flow;
    double packets;
    enum dps_rule_proof proof;
};

struct firewall_inquiry {
    struct dps_loss_case *loss;
    struct dps_ruleset ruleset;
    DPS_ARRAY(struct flow_inquiry) flows;
    DPS_ARRAY(struct rule_share) shares;
};

static void assign(struct firewall_inquiry *inquiry, struct flow_inquiry *flow,
                   struct dps_suspect suspect, double packets, enum dps_rule_proof proof)
{
    struct rule_share share = { suspect, flow->flow, packets, proof };
    inquiry->ruleset.failed |= packets > 0 && !dps_array_push(&inquiry->shares, share);
    suspect.rule->n_unmatched -= packets;
    flow->n_left -= packets;
}

static const struct dps_suspect *find_suspect(const struct flow_inquiry *flow,
                                              const struct dps_known_rule *rule)
{
    DPS_EACH (suspect, &flow->suspects.list) {
        if (suspect->rule == rule)
            return flow->n_left > 0 ? suspect : NULL;
    }
    return NULL;
}

/* Whether other flows account for all that the rule has counted. */
static bool is_spent(const struct firewall_inquiry *inquiry, const struct flow_inquiry *flow,
                     const struct dps_known_rule *rule)
{
    return rule->n_unmatched <= DPS_MIN(READING_SKEW * rule->packets, flow->n_left / 2) &&
           dps_rule_has_watched(&inquiry->ruleset, rule, flow->flow);
}

/* Gives each flow that has one suspect left to that. */
static void assign_lone(struct firewall_inquiry *inquiry, bool heeds_counters)
{
    DPS_EACH (flow, &inquiry->flows) {
        const struct dps_suspect *lone = NULL;
        size_t n = flow->suspects.n_more;
        DPS_EACH (suspect, &flow->suspects.list) {
            if (flow->n_left > 0 && !(heeds_counters && is_spent(inquiry, flow, suspect->rule))) {
                lone = suspect;
                n++;
            }
        }
        if (n != 1 || !lone)
            continue;
        const struct dps_known_rule *rule = lone->rule;
        bool is_confirmed = rule->counts_drops && rule->packets > 0;
        /* Where rules were left out, the counter must vouch for the number too. */
        if (flow->suspects.is_open && is_confirmed && rule->n_unmatched < flow->n_left / 2 &&
            dps_rule_has_watched(&inquiry->ruleset, rule, flow->flow))
            continue;
        assign(inquiry, flow, *lone, flow->n_left,
               flow->suspects.is_open && !is_confirmed ? DPS_PROOF_PROBABLE
               : heeds_counters                        ? DPS_PROOF_COUNTER
                                                       : DPS_PROOF_ONLY_FIT);
    }
}

/* Whether the flow was being dropped while the rule's counter was first or last read. */
static bool was_under_way(const struct dps_lost_flow *flow, const struct dps_known_rule *rule)
{
    return flow->when.ns >= STEADY_NS && (flow->when.start_ns <= rule->entry->first_ns ||
                                          flow->when.end_ns >= rule->entry->last_ns);
}

/* Gives a rule the flows that its counter stands for: all that fit it, or the only one that has its
 * very number.  Failing that, and if it 'may_split', each gives a part. */
static void match_counter(struct firewall_inquiry *inquiry, struct dps_known_rule *rule,
                          bool may_split)
{
    double n_fitting = 0, n_skew = 0, wanted = rule->n_unmatched;
    size_t n_flows = 0, n_equal = 0;
    DPS_EACH (flow, &inquiry->flows) {
        if (find_suspect(flow, rule)) {
            n_fitting += flow->n_left;
            n_skew += was_under_way(flow->flow, rule) ? READING_SKEW * flow->n_left : 0;
            n_flows++;
            n_equal += flow->n_left == wanted;
        }
    }
    bool takes_all = wanted + n_skew >= n_fitting;
    if (!takes_all && n_equal != 1 && !may_split)
        return;
    DPS_EACH (flow, &inquiry->flows) {
        const struct dps_suspect *suspect = find_suspect(flow, rule);
        double packets = flow->n_left;
        if (!suspect)
            continue;
        if (takes_all || (n_equal == 1 && packets == wanted)) {
            assign(inquiry, flow, *suspect, packets, DPS_PROOF_COUNTER);
        } else if (n_equal != 1) {
            assign(inquiry, flow, *suspect, round(packets * rule->n_unmatched / n_fitting),
                   n_flows > 1 ? DPS_PROOF_SHARE : DPS_PROOF_COUNTER);
            n_fitting -= packets;
        }
    }
}

static void match_counters(struct firewall_inquiry *inquiry, bool may_split)
{
    DPS_EACH (chain, &inquiry->ruleset.chains) {
        DPS_EACH (rule, &chain->rules) {
            /* What is left of a counter that has its flows may be mere skew. */
            if (rule->counts_drops && rule->n_unmatched > READING_SKEW * rule->packets)
                match_counter(inquiry, rule, may_split);
        }
    }
    assign_lone(inquiry, true);
}

/* Reports each rule once, with all its shares. */
static void report_rules(struct firewall_inquiry *inquiry)
{
    const struct rule_share *end = inquiry->shares.at + inquiry->shares.n;
    uint64_t mark = ++inquiry->ruleset.last_mark;
    DPS_EACH (first, &inquiry->shares) {
        struct dps_suspect suspect = first->suspect;
        enum dps_rule_proof proof = first->proof;
        if (suspect.rule->mark == mark)
            continue;
        suspect.rule->mark = mark;
        for (const struct rule_share *share = first; share < end; share++) {
            if (share->suspect.rule != suspect.rule)
                continue;
            dps_case_claim_part(inquiry->loss, share->flow, share->packets);
            proof = DPS_MAX(proof, share->proof);
            if (strcmp(share->suspect.base->hook, first->suspect.base->hook) != 0)
                suspect.base = NULL;
        }
        dps_report_rule(inquiry->loss, &inquiry->ruleset, &suspect, proof, first->flow);
    }
}

static void drop_spent(const struct firewall_inquiry *inquiry, struct flow_inquiry *flow)
{
    size_t n_kept = 0;
    DPS_EACH (suspect, &flow->suspects.list) {
        if (!is_spent(inquiry, flow, suspect->rule))
            flow->suspects.list.at[n_kept++] = *suspect;
    }
    flow->suspects.list.n = n_kept;
}

static bool have_same_story(const struct flow_inquiry *a, const struct flow_inquiry *b)
{
    if (a->suspects.list.n != b->suspects.list.n || a->suspects.n_more != b->suspects.n_more)
        return false;
    for (size_t i = 0; i < a->suspects.list.n; i++) {
        if (a->suspects.list.at[i].rule != b->suspects.list.at[i].rule)
            return false;
    }
    return a->suspects.list.n || !strcmp(a->flow->stage, b->flow->stage);
}

static void report_undecided(struct firewall_inquiry *inquiry)
{
    DPS_EACH (flow, &inquiry->flows) {
        if (flow->n_left > 0)
            drop_spent(inquiry, flow);
    }
    DPS_EACH (first, &inquiry->flows) {
        if (first->n_left <= 0)
            continue;
        for (struct flow_inquiry *flow = first; flow < inquiry->flows.at + inquiry->flows.n;
             flow++) {
            if (flow->n_left > 0 && have_same_story(first, flow)) {
                dps_case_claim_flow(inquiry->loss, flow->flow);
                flow->n_left = 0;
            }
        }
        if (first->suspects.list.n && first->suspects.list.n + first->suspects.n_more > 1)
            dps_report_suspects(inquiry->loss, &inquiry->ruleset, &first->suspects);
        else
            dps_report_hook(inquiry->loss, &inquiry->ruleset, first->flow);
    }
}

/* Without flows there are only the rules' own counts. */
static void report_counters(struct firewall_inquiry *inquiry)
{
    DPS_EACH (chain, &inquiry->ruleset.chains) {
        DPS_EACH (rule, &chain->rules) {
            if (!rule->counts_drops || !(rule->packets > 0))
                continue;
            dps_case_claim_count(inquiry->loss, rule->packets, rule->rose);
            dps_report_rule(inquiry->loss, &inquiry->ruleset, &(struct dps_suspect){ rule },
                            DPS_PROOF_COUNTER, NULL);
        }
    }
}

/* Whether it was a rule at all, where the kernel does not say so. */
static bool prove_a_rule(const struct dps_suspects *suspects)
{
    bool has_risen = false;
    DPS_EACH (suspect, &suspects->list)
        has_risen |= suspect->rule->counts_drops && suspect->rule->packets > 0;
    return has_risen || suspects->is_doomed;
}

/* A saved ruleset brings its counters' values with it when it is loaded again. */
static void distrust_jumps(struct dps_ruleset *ruleset, double n_dropped)
{
    DPS_EACH (chain, &ruleset->chains) {
        DPS_EACH (rule, &chain->rules) {
            if (!rule->counts_drops || !(rule->packets > 2 * n_dropped + MIN_JUMP))
                continue;
            rule->packets = rule->n_unmatched = NAN;
            rule->counts_drops = false;
        }
    }
}

static void explain(struct dps_loss_case *loss, void *state)
{
    bool is_ours = dps_case_is(loss, "firewall");
    if (!loss->netns || (!is_ours && !dps_case_is(loss, "bridge_port")))
        return;
    struct firewall_inquiry inquiry = { loss };
    struct dps_ruleset *ruleset = &inquiry.ruleset;
    dps_ruleset_gather(ruleset, loss->analyzer, loss->netns);
    if (is_ours && loss->flows.n)
        distrust_jumps(ruleset, loss->n_unclaimed);
    ruleset->failed |= !dps_array_reserve(&inquiry.flows, loss->flows.n);
    DPS_EACH (flow, &loss->flows) {
        if (!ruleset->summary || ruleset->failed || flow->is_claimed ||
            (!is_ours && !dps_flow_fell_at_bridge_port(flow)))
            continue;
        struct dps_suspects suspects = dps_suspects_find(ruleset, flow);
        if (is_ours || prove_a_rule(&suspects))
            inquiry.flows.at[inquiry.flows.n++] =
                (struct flow_inquiry){ flow, suspects, flow->packets };
        else
            dps_array_free(&suspects.list);
    }
    if (inquiry.flows.n) {
        assign_lone(&inquiry, false);
        assign_lone(&inquiry, true);
        match_counters(&inquiry, false);
        match_counters(&inquiry, true);
        report_rules(&inquiry);
        report_undecided(&inquiry);
    } else if (is_ours && !loss->flows.n) {
        report_counters(&inquiry);
    }
    loss->analyzer->findings->failed |= ruleset->failed;
    DPS_EACH (flow, &inquiry.flows)
        dps_array_free(&flow->suspects.list);
    dps_array_free(&inquiry.flows);
    dps_array_free(&inquiry.shares);
    dps_ruleset_free(ruleset);
}

void dps_firewall_blame(const struct dps_analyzer *analyzer, const char *netns,
                        const dps_lost_flows *flows, enum dps_blame *blames)
{
    struct dps_ruleset ruleset = { 0 };
    if (netns)
        dps_ruleset_gather(&ruleset, analyzer, netns);
    DPS_EACH (flow, flows) {
        enum dps_blame *blame = &blames[flow - flows->at];
        bool is_certain = strstr(flow->function, "nft_do_chain") || dps_flow_was_queued(flow);
        *blame = is_certain ? DPS_BLAME_CERTAIN : DPS_BLAME_UNKNOWN;
        if (is_certain || !ruleset.summary || ruleset.failed)
            continue;
        struct dps_suspects suspects = dps_suspects_find(&ruleset, flow);
        if (suspects.is_doomed)
            *blame = DPS_BLAME_LIKELY;
        else if (!suspects.list.n && !suspects.is_open)
            *blame = DPS_BLAME_NONE;
        dps_array_free(&suspects.list);
    }
    dps_ruleset_free(&ruleset);
}

const struct dps_analysis_class dps_firewall_analysis =
    DPS_LEDGER_CLASS(dps_firewall_watches, .explain = explain);
