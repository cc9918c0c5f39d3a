#include "analysis/tc/culprits.h"

#include <math.h>

#include "analysis/losses/flows.h"
#include "analysis/tc/settings.h"

#define TOLERANCE 0.03
#define MAX_FLOWS_NAMED 3

struct blaming {
    struct dps_loss_case *loss;
    const struct dps_tc_site *site;
    dps_tc_culprits *culprits;
    size_t n_left;
    dps_lost_flows claimed;
};

/* Which flows to take: those that fit a culprit's matches, or that agree with 'like' in 'labels'.
 */
struct flow_choice {
    const struct dps_tc_culprit *matching;
    const struct dps_lost_flow *like;
    unsigned labels;
};

bool dps_tc_is_at(const struct dps_lost_flow *flow, const struct dps_tc_site *site)
{
    bool is_ingress = !strcmp(flow->reason, "TC_INGRESS") ||
                      (strcmp(flow->reason, "TC_EGRESS") != 0 && !strcmp(flow->stage, "ingress"));
    return !flow->is_claimed && !strcmp(flow->interface, site->interface) &&
           (!*site->direction || !strcmp(site->direction, is_ingress ? "ingress" : "egress")) &&
           (!site->function || !strcmp(site->function, flow->function));
}

static bool is_chosen(const struct dps_lost_flow *flow, struct flow_choice choice)
{
    if (!choice.matching)
        return !choice.like || dps_flows_agree(flow, choice.like, choice.labels);
    for (size_t i = 0; i < DPS_TC_MAX_MATCHES && choice.matching->matches[i]; i++) {
        if (dps_tc_match_fits(choice.matching->matches[i], flow))
            return true;
    }
    return false;
}

static double sum_of(const struct dps_loss_case *loss, const struct dps_tc_site *site,
                     struct flow_choice choice)
{
    double sum = 0;
    DPS_EACH (flow, &loss->flows)
        sum += dps_tc_is_at(flow, site) && is_chosen(flow, choice) ? flow->packets : 0;
    return sum;
}

double dps_tc_unclaimed_at(const struct dps_loss_case *loss, const struct dps_tc_site *site)
{
    return sum_of(loss, site, (struct flow_choice){ 0 });
}

bool dps_tc_counts_agree(double a, double b)
{
    return fabs(a - b) <= TOLERANCE * DPS_MAX(a, b);
}

static void report(struct blaming *blaming, struct dps_tc_culprit *culprit)
{
    culprit->site = blaming->site;
    culprit->flows = dps_flows_sum(&blaming->claimed);
    blaming->claimed.n = 0;
    culprit->report(blaming->loss, culprit);
    culprit->is_reported = true;
    blaming->n_left--;
}

static void convict(struct blaming *blaming, struct dps_tc_culprit *culprit,
                    struct flow_choice choice)
{
    struct dps_loss_case *loss = blaming->loss;
    DPS_EACH (flow, &loss->flows) {
        if (!dps_tc_is_at(flow, blaming->site) || !is_chosen(flow, choice))
            continue;
        loss->analyzer->findings->failed |= !dps_array_push(&blaming->claimed, *flow);
        dps_case_claim_flow(loss, flow);
    }
    report(blaming, culprit);
}

/* Returns the flows that are left, added up by 'labels'.  The caller frees them. */
static dps_lost_flows group_the_rest(const struct blaming *blaming, unsigned labels)
{
    dps_lost_flows groups = { 0 };
    DPS_EACH (flow, &blaming->loss->flows) {
        if (dps_tc_is_at(flow, blaming->site) && *flow->destination)
            blaming->loss->analyzer->findings->failed |= !dps_array_push(&groups, *flow);
    }
    dps_flows_group(&groups, labels);
    return groups;
}

static bool try_matches(struct blaming *blaming, struct dps_tc_culprit *culprit)
{
    struct flow_choice choice = { culprit };
    if (!culprit->matches[0] ||
        !dps_tc_counts_agree(sum_of(blaming->loss, blaming->site, choice), culprit->packets))
        return false;
    convict(blaming, culprit, choice);
    return true;
}

/* One service must have lost as many as the culprit dropped, and no other culprit or service. */
static bool try_count(struct blaming *blaming, struct dps_tc_culprit *culprit)
{
    DPS_EACH (other, blaming->culprits) {
        if (other != culprit && !other->is_reported &&
            dps_tc_counts_agree(other->packets, culprit->packets))
            return false;
    }
    dps_lost_flows services = group_the_rest(blaming, DPS_BY_SERVICE);
    struct flow_choice choice = { .labels = DPS_BY_SERVICE };
    size_t n_alike = 0;
    DPS_EACH (service, &services) {
        if (dps_tc_counts_agree(service->packets, culprit->packets)) {
            choice.like = service;
            n_alike++;
        }
    }
    if (n_alike == 1)
        convict(blaming, culprit, choice);
    dps_array_free(&services);
    return n_alike == 1;
}

static bool try_each(struct blaming *blaming,
                     bool (*try)(struct blaming *blaming, struct dps_tc_culprit *culprit))
{
    size_t n_before = blaming->n_left;
    DPS_EACH (culprit, blaming->culprits) {
        if (!culprit->is_reported && blaming->n_left > 1)
            try(blaming, culprit);
    }
    return blaming->n_left < n_before;
}

static void put_possible_flows(const dps_lost_flows *services, struct dps_facts *whose)
{
    for (size_t i = 0; i < DPS_MIN(services->n, (size_t)MAX_FLOWS_NAMED); i++) {
        dps_buf_puts(&whose->words, i ? ", " : "some of these, which others dropped too: ");
        dps_flow_put_packets(&whose->words, &services->at[i]);
    }
    dps_put_more(&whose->words, services->n, MAX_FLOWS_NAMED);
}

/* If all that is left is one service, each culprit has dropped a part of that. */
static void share_blindly(struct blaming *blaming, size_t n_left_out)
{
    struct dps_loss_case *loss = blaming->loss;
    dps_lost_flows services = group_the_rest(blaming, DPS_BY_SERVICE | DPS_BY_SOURCE);
    DPS_EACH (culprit, blaming->culprits) {
        if (culprit->is_reported)
            continue;
        double wanted = blaming->n_left == 1 && !n_left_out ? INFINITY : culprit->packets;
        DPS_EACH (flow, &loss->flows) {
            if (wanted <= 0 || !dps_tc_is_at(flow, blaming->site))
                continue;
            double part = DPS_MIN(wanted, flow->packets);
            wanted -= part;
            (services.n == 1 ? dps_case_claim_part : dps_case_claim_blind)(loss, flow, part);
        }
        if (services.n > 1)
            put_possible_flows(&services, &loss->whose);
        report(blaming, culprit);
    }
    dps_array_free(&services);
}

static int compare_culprits(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dps_tc_culprit *)b)->packets,
                       ((const struct dps_tc_culprit *)a)->packets);
}

void dps_tc_rank(dps_tc_culprits *culprits)
{
    dps_array_sort(culprits, compare_culprits);
}

void dps_tc_blame(struct dps_loss_case *loss, const struct dps_tc_site *site,
                  dps_tc_culprits *culprits)
{
    size_t n_left_out = culprits->n - DPS_MIN(culprits->n, (size_t)DPS_TC_MAX_CULPRITS);
    culprits->n -= n_left_out;
    struct blaming blaming = { loss, site, culprits, culprits->n };
    while (try_each(&blaming, try_matches) || try_each(&blaming, try_count))
        continue;

    bool is_alone = blaming.n_left == 1 && !n_left_out;
    DPS_EACH (culprit, culprits) {
        if (is_alone && !culprit->is_reported)
            convict(&blaming, culprit, (struct flow_choice){ 0 });
    }
    if (blaming.n_left)
        share_blindly(&blaming, n_left_out);
    dps_array_free(&blaming.claimed);
    culprits->n = 0;
}
