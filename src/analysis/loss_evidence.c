#include "analysis/loss_evidence.h"

#include <math.h>

#include "analysis/overlap.h"

const struct dps_burst_rule dps_drop_burst = { DPS_MIN_DROPS };

/* How many of an overlap's packets the less precise counter does include. */
static double overlap_size(const struct dps_losses *losses, enum dps_overlap overlap)
{
    double size = dps_line_total(losses->overlaps[overlap]);
    if (overlap == DPS_OVERLAP_CONNTRACK)
        return size - dps_line_total(losses->overlaps[DPS_OVERLAP_OVS_CONNTRACK]);
    if (overlap == DPS_OVERLAP_FULL_RING)
        return size - dps_line_total(losses->overlaps[DPS_OVERLAP_RX_MISSED]);
    return size;
}

/* Leaves a witness only the packets that no more precise counter has. */
static void subtract_overlaps(const struct dps_losses *losses, struct dps_evidence *evidence)
{
    DPS_EACH_BIT (overlap, evidence->includes)
        evidence->n_explained += dps_line_subtract(evidence->line, losses->overlaps[overlap],
                                                   overlap_size(losses, overlap));
    if (evidence->n_explained == 0)
        return;
    evidence->burst = (struct dps_burst){ 0 };
    for (size_t i = 1; i < evidence->line->points.n; i++) {
        const struct dps_point *point = &evidence->line->points.at[i];
        struct dps_move move = { point[-1].time_ns, point->time_ns };
        if (point->total > point[-1].total)
            dps_burst_add(&evidence->burst, &dps_drop_burst, &move, point->total - point[-1].total,
                          0);
    }
}

/* A vague cause is taken for a precise one that lost about as many at the same time. */
static void fold_echo(struct dps_losses *losses, struct dps_loss *vague)
{
    const struct dps_interval_sums *when = &vague->best->burst.all;
    DPS_EACH (loss, &losses->causes) {
        if (loss == vague || loss->is_echo || !loss->best || loss->best->is_unsure ||
            (loss->cause->flags & DPS_CAUSE_VAGUE && loss->cause > vague->cause))
            continue;
        double meanwhile = dps_line_between(loss->best->line, when->start_ns - DPS_SECOND,
                                            when->end_ns + DPS_SECOND);
        if (fabs(meanwhile - dps_loss_total(vague)) > dps_loss_total(vague) / 10)
            continue;
        vague->is_echo = true;
        for (size_t i = 0; i < vague->series.n; i++)
            dps_best_offer(&loss->series, &vague->series.at[i]);
        return;
    }
}

/* Of two witnesses that counted about as many packets, the one that is sure of their loss wins.  Of
 * two that counted the very same, the one that knows their namespace does. */
static double weight_of(const struct dps_evidence *evidence)
{
    if (!evidence)
        return 0;
    return dps_line_total(evidence->line) * (evidence->is_unsure ? 0.9 : 1) -
           (evidence->is_host_wide ? 0.5 : 0);
}

/* A witness in doubt speaks only if no other has a finding to give, however much it counted. */
static bool speaks_before(const struct dps_evidence *evidence, const struct dps_evidence *other)
{
    if (other && !evidence->doubt != !other->doubt) {
        const struct dps_evidence *plain = evidence->doubt ? other : evidence;
        if (plain->burst.held.end_ns)
            return plain == evidence;
    }
    return weight_of(evidence) > weight_of(other);
}

/* Where only the hits on drop flows were recorded, OVS_DROP_LAST_ACTION is a loss if they were hit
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
    DPS_EACH (evidence, &losses->evidence) {
        struct dps_loss *loss = &losses->causes.at[evidence->loss];
        if (losses->has_offload && loss == dps_loss_by_key(losses, "tc"))
            evidence->includes |= DPS_OVERLAPS_OF_OFFLOAD;
        subtract_overlaps(losses, evidence);
        dps_burst_finish(&evidence->burst, &dps_drop_burst);
        if (evidence->doubt)
            confirm_by_drop_flows(losses, evidence);
        if (evidence->is_host_wide && dps_losses_set_host_aside(losses))
            loss->n_host_wide = DPS_MAX(loss->n_host_wide,
                                        evidence->is_unsure ? 0 : dps_line_total(evidence->line));
        else if (speaks_before(evidence, loss->best))
            loss->best = evidence;
    }
}

static void name_qdiscs(struct dps_losses *losses)
{
    struct dps_loss *loss = dps_loss_by_key(losses, "qdisc");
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
            fold_echo(losses, loss);
    }
}
