#include "analysis/losses/evidence.h"

#include <math.h>

const struct dps_burst_rule dps_drop_burst = { .min_rate = DPS_MIN_DROPS };

/* A source's reading takes time, and some drivers bring their link counters up to date late. */
#define SLACK_NS DPS_SECOND

/* Takes up to 'most' packets of 'part' out of 'whole', wherever both rose at about the same time,
 * and returns how many those were.  'whole' never falls. */
static double subtract_line(struct dps_line *whole, const struct dps_line *part, double most)
{
    if (!part || most <= 0)
        return 0;

    /* The two counters are read at different instants.  So each step of 'whole' takes what 'part'
     * counted around that time and no earlier step has taken; 'used' is how far into 'part' that
     * reaches.
     */
    double used = 0, before = 0, left = 0;
    for (size_t i = 1; i < whole->points.n; i++) {
        struct dps_point *point = &whole->points.at[i];
        used = DPS_MAX(used, dps_line_least(part, 0, point[-1].time_ns - SLACK_NS));
        double step = point->total - before;
        double taken = DPS_MIN(step, dps_line_most(part, 0, point->time_ns + SLACK_NS) - used);
        taken = DPS_MIN(taken, most - (before - left));
        used += taken;
        left += step - taken;
        before = point->total;
        point->total = left;
    }
    double all_taken = whole->total - left;
    whole->total = left;
    return all_taken;
}

/* Returns how many of an overlap's packets the less precise counter includes. */
static double overlap_size(const struct dps_losses *losses, enum dps_overlap overlap)
{
    double size = dps_line_total(losses->overlaps[overlap]);
    if (overlap == DPS_OVERLAP_CONNTRACK)
        return size - dps_line_total(losses->overlaps[DPS_OVERLAP_OVS_CONNTRACK]);
    if (overlap == DPS_OVERLAP_FULL_RING)
        return size - dps_line_total(losses->overlaps[DPS_OVERLAP_RX_MISSED]);
    return size;
}

/* Leaves the evidence only the packets that no more precise counter has. */
static void subtract_overlaps(struct dps_losses *losses, struct dps_evidence *evidence)
{
    uint64_t includes = evidence->role.includes;
    if (losses->has_offload && dps_loss_is(&losses->causes.at[evidence->loss], "tc"))
        includes |= DPS_OVERLAPS_OF_OFFLOAD;
    if (!includes)
        return;
    struct dps_line *rest = &evidence->rest;
    rest->total = evidence->raw_line->total;
    rest->points.n = 0;
    DPS_EACH (point, &evidence->raw_line->points)
        losses->analyzer->watcher.failed |= !dps_array_push(&rest->points, *point);
    DPS_EACH_BIT (overlap, includes)
        evidence->n_explained +=
            subtract_line(rest, losses->overlaps[overlap], overlap_size(losses, overlap));
    if (evidence->n_explained == 0)
        return;

    evidence->line = rest;
    evidence->burst = (struct dps_burst){ 0 };
    for (size_t i = 1; i < rest->points.n; i++) {
        const struct dps_point *point = &rest->points.at[i];
        struct dps_move move = { .from_ns = point[-1].time_ns, .to_ns = point->time_ns };
        if (point->total > point[-1].total)
            dps_burst_add(&evidence->burst, &dps_drop_burst, &move, point->total - point[-1].total,
                          0);
    }
}

/* A vague cause is a duplicate of a more precise one that lost about as many packets at that time.
 */
static void merge_duplicate(struct dps_losses *losses, struct dps_loss *vague)
{
    const struct dps_interval_sums *when = &vague->best->burst.active;
    DPS_EACH (loss, &losses->causes) {
        if (loss == vague || loss->is_duplicate || !loss->best || loss->best->is_unsure ||
            (loss->cause->flags & DPS_CAUSE_VAGUE && loss->cause > vague->cause))
            continue;
        double meanwhile = dps_line_between(loss->best->line, when->start_ns - DPS_SECOND,
                                            when->end_ns + DPS_SECOND);
        if (fabs(meanwhile - dps_loss_total(vague)) > dps_loss_total(vague) / 10)
            continue;
        vague->is_duplicate = true;
        for (size_t i = 0; i < vague->series.n; i++)
            dps_best_offer(&loss->series, &vague->series.at[i]);
        return;
    }
}

/* The evidence that counted the most packets is the best.  If two counted about as many, the one
 * that is sure of their loss is preferred; if the very same, the one that knows their namespace. */
static double weight_of(const struct dps_evidence *evidence)
{
    if (!evidence)
        return 0;
    return dps_line_total(evidence->line) * (evidence->is_unsure ? 0.9 : 1) -
           (evidence->role.is_host_wide ? 0.5 : 0);
}

/* Evidence with a doubt yields to any without one that has a burst, however much it counted. */
static bool is_better(const struct dps_evidence *evidence, const struct dps_evidence *other)
{
    if (other && !evidence->doubt != !other->doubt) {
        const struct dps_evidence *plain = evidence->doubt ? other : evidence;
        if (plain->burst.bursts.end_ns)
            return plain == evidence;
    }
    return weight_of(evidence) > weight_of(other);
}

/* Where only the hits on drop flows were recorded, OVS_DROP_LAST_ACTION is a loss if those were hit
 * about as often, or more. */
static void confirm_by_drop_flows(struct dps_losses *losses, struct dps_evidence *doubtful)
{
    DPS_EACH (evidence, &losses->evidence) {
        if (evidence->loss == doubtful->loss && evidence->is_unsure && !evidence->doubt &&
            dps_line_total(evidence->line) >= 0.9 * dps_line_total(doubtful->line)) {
            doubtful->is_unsure = false;
            doubtful->doubt = NULL;
            return;
        }
    }
}

static void choose_evidence(struct dps_losses *losses)
{
    DPS_EACH (loss, &losses->causes) {
        loss->best = NULL;
        loss->n_host_wide = 0;
        loss->is_duplicate = false;
    }
    DPS_EACH (evidence, &losses->evidence) {
        evidence->line = evidence->raw_line;
        evidence->burst = evidence->raw_burst;
        evidence->n_explained = 0;
        evidence->doubt = evidence->role.doubt;
        evidence->is_unsure = evidence->doubt || evidence->role.counts_hits;
    }
    DPS_EACH (evidence, &losses->evidence) {
        struct dps_loss *loss = &losses->causes.at[evidence->loss];
        subtract_overlaps(losses, evidence);
        evidence->burst = dps_burst_closed(evidence->burst, &dps_drop_burst);
        if (evidence->doubt)
            confirm_by_drop_flows(losses, evidence);
        if (evidence->role.is_host_wide && dps_losses_set_host_aside(losses))
            loss->n_host_wide = DPS_MAX(loss->n_host_wide,
                                        evidence->is_unsure ? 0 : dps_line_total(evidence->line));
        else if (is_better(evidence, loss->best))
            loss->best = evidence;
    }
}

static void name_qdiscs(struct dps_losses *losses)
{
    struct dps_loss *loss = dps_losses_find(losses, "qdisc");
    for (size_t i = 0; loss && i < losses->qdiscs.n; i++) {
        const struct dps_qdisc_drops *qdisc = &losses->qdiscs.at[i];
        struct dps_loss_series series = { dps_qdiscs_own_drops(&losses->qdiscs, qdisc),
                                          DPS_QDISC_DROPS };
        memcpy(series.name, qdisc->name, sizeof series.name);
        if (series.total > 0)
            dps_best_offer(&loss->series, &series);
    }
}

void dps_losses_reconcile(struct dps_losses *losses)
{
    choose_evidence(losses);
    name_qdiscs(losses);
    DPS_EACH (loss, &losses->causes) {
        if (loss->best && loss->cause->flags & DPS_CAUSE_VAGUE)
            merge_duplicate(losses, loss);
    }
}

struct dps_loss *dps_losses_find(const struct dps_losses *losses, const char *cause)
{
    DPS_EACH (loss, &losses->causes) {
        if (dps_loss_is(loss, cause))
            return loss;
    }
    return NULL;
}

static bool is_counted(const struct dps_loss *loss)
{
    return loss->best && !loss->is_duplicate && !loss->best->is_unsure;
}

double dps_losses_between(const struct dps_losses *losses, dps_line_measure *measure,
                          int64_t from_ns, int64_t to_ns)
{
    double drops = 0;
    DPS_EACH (loss, &losses->causes) {
        if (is_counted(loss))
            drops += measure(loss->best->line, from_ns, to_ns);
    }
    return drops > 0 || losses->has_drop_source ? drops : NAN;
}

bool dps_losses_are_host_wide(const struct dps_losses *losses, int64_t from_ns, int64_t to_ns)
{
    DPS_EACH (loss, &losses->causes) {
        if (is_counted(loss) && loss->best->role.is_host_wide &&
            dps_line_most(loss->best->line, from_ns, to_ns) > 0)
            return true;
    }
    return false;
}
