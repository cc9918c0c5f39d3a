#include "analysis/losses/evidence.h"

#include <math.h>

const struct dps_burst_rule dps_drop_burst = { .min_rate = DPS_MIN_DROPS };

/* A source's reading takes time, and some drivers bring their link counters up to date late. */
#define SLACK_NS DPS_SECOND

/* Open vSwitch's counts wait for its revalidators. */
#define OVS_SLACK_NS (2 * DPS_SECOND)

/* Takes up to 'most' packets of 'part' out of 'whole', wherever both rose at about the same time,
 * and returns how many those were.  'whole' never falls. */
static double subtract_line(struct dps_line *whole, const struct dps_line *part, double most,
                            int64_t slack_ns)
{
    /* The two counters are read at different instants.  So each step of 'whole' takes what 'part'
     * counted around that time and no earlier step has taken; 'used' is how far into 'part' that
     * reaches.
     */
    double used = 0, before = 0, left = 0;
    for (size_t i = 1; i < whole->points.n; i++) {
        struct dps_point *point = &whole->points.at[i];
        used = DPS_MAX(used, dps_line_least(part, 0, point[-1].time_ns - slack_ns));
        double step = point->total - before;
        double taken = DPS_MIN(step, dps_line_most(part, 0, point->time_ns + slack_ns) - used);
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
static double overlap_size(const struct dps_loss_scope *scope, enum dps_overlap overlap)
{
    double size = dps_line_total(scope->overlaps[overlap]);
    if (overlap == DPS_OVERLAP_CONNTRACK)
        return size - dps_line_total(scope->overlaps[DPS_OVERLAP_OVS_CONNTRACK]);
    if (overlap == DPS_OVERLAP_FULL_RING)
        return size - dps_line_total(scope->overlaps[DPS_OVERLAP_RX_MISSED]);
    return size;
}

/* Takes up to 'most' packets of 'part' out of the evidence. */
static void subtract(struct dps_losses *losses, struct dps_evidence *evidence,
                     const struct dps_line *part, double most, int64_t slack_ns)
{
    struct dps_line *rest = &evidence->rest;
    if (!part || most <= 0)
        return;
    if (evidence->line != rest) {
        rest->total = evidence->raw_line->total;
        rest->points.n = 0;
        losses->analyzer->watcher.failed |=
            !dps_array_extend(&rest->points, &evidence->raw_line->points);
    }
    double taken = subtract_line(rest, part, most, slack_ns);
    if (taken == 0)
        return;

    evidence->n_explained += taken;
    evidence->line = rest;
    struct dps_burst burst = { 0 };
    for (size_t i = 1; i < rest->points.n; i++) {
        const struct dps_point *point = &rest->points.at[i];
        struct dps_move move = { .from_ns = point[-1].time_ns, .to_ns = point->time_ns };
        if (point->total > point[-1].total)
            dps_burst_add(&burst, &dps_drop_burst, &move, point->total - point[-1].total, 0);
    }
    evidence->burst = dps_burst_closed(burst, &dps_drop_burst);
}

/* Leaves the evidence only the packets that no more precise counter has. */
static void subtract_overlaps(struct dps_losses *losses, struct dps_evidence *evidence)
{
    const struct dps_loss *loss = &losses->causes.at[evidence->loss];
    const struct dps_loss_role *role = &evidence->role;
    uint64_t anywhere = role->includes_anywhere;
    if (losses->has_offload && dps_loss_is(loss, "tc"))
        anywhere |= DPS_OVERLAPS_OF_OFFLOAD;
    uint64_t includes = anywhere | (losses->has_places ? role->includes_placed : role->includes);
    DPS_EACH_BIT (overlap, includes) {
        const struct dps_loss_scope *scope =
            &losses->scopes.at[anywhere & DPS_BIT(overlap) ? DPS_WHOLE_HOST : loss->scope];
        subtract(losses, evidence, scope->overlaps[overlap], overlap_size(scope, overlap),
                 DPS_OVERLAPS_OF_OFFLOAD & DPS_BIT(overlap) ? OVS_SLACK_NS : SLACK_NS);
    }
}

/* Packets whose namespace the tracepoint could not tell may be in the counters of any. */
static void subtract_namespaces(struct dps_losses *losses, struct dps_evidence *unplaced)
{
    const struct dps_loss *unknown = &losses->causes.at[unplaced->loss];
    DPS_EACH (loss, &losses->causes) {
        if (loss->subject == unknown->subject && loss->best && dps_loss_netns(losses, loss))
            subtract(losses, unplaced, loss->best->line, dps_loss_total(loss) - loss->n_placed,
                     SLACK_NS);
    }
}

static void fold_into(struct dps_loss *loss, struct dps_loss *duplicate)
{
    duplicate->is_duplicate = true;
    for (size_t i = 0; i < duplicate->series.n; i++)
        dps_best_offer(&loss->series, &duplicate->series.at[i]);
}

/* Of two causes that count the same packets, the less vague one stays. */
static int vagueness(const struct dps_loss *loss)
{
    if (!(loss->cause->flags & DPS_CAUSE_VAGUE) || loss->best->role.is_placed)
        return 0;
    return 1 + dps_slice_index(dps_slice_of(loss->subject),
                               "link_errors ring_or_protocol interface send_buffer ip_discards");
}

/* Whether the counter of a vague cause can have counted the packets of another. */
static bool can_repeat(const struct dps_losses *losses, const struct dps_loss *vague,
                       const struct dps_loss *loss)
{
    if (loss == vague || loss->is_duplicate || dps_loss_total(loss) == 0 || loss->best->is_unsure)
        return false;
    bool is_near = loss->scope == vague->scope || loss->scope == DPS_WHOLE_HOST;
    if (loss->cause == vague->cause) {
        /* What one end of a pair could not send, the other could not receive. */
        return vague->best->role.is_of_pair && !strcmp(vague->best->role.evidence, "links rx") &&
               strcmp(loss->best->role.evidence, "links rx") != 0 &&
               (loss->best->role.is_of_pair || loss->best->role.is_placed);
    }
    if (!is_near && !(vague->best->role.is_of_pair && !losses->has_places))
        return false;

    /* What the tracepoint has placed is subtracted already, where it can be the same packets.
     * That leaves the errors of a tunnel, which can stand for several causes. */
    if (loss->n_placed > 0 && !(loss->cause->flags & DPS_CAUSE_VAGUE) && loss->cause->key)
        return dps_loss_is(vague, "link_errors") &&
               dps_matches_any("tunnel xfrm size no_route malformed", loss->subject);
    return vagueness(loss) < vagueness(vague);
}

static bool is_about(double count, double other)
{
    return fabs(count - other) <= other / 10;
}

/* A vague cause is a duplicate of a more precise one that lost about as many packets at that time.
 * 'n_everywhere' is what all namespaces lost for the vague cause. */
static void merge_duplicate(struct dps_losses *losses, struct dps_loss *vague, double n_everywhere)
{
    const struct dps_interval_sums *when = &vague->best->burst.active;
    DPS_EACH (loss, &losses->causes) {
        if (!can_repeat(losses, vague, loss))
            continue;
        double meanwhile = dps_line_between(loss->best->line, when->start_ns - DPS_SECOND,
                                            when->end_ns + DPS_SECOND);
        if (is_about(meanwhile, dps_loss_total(vague)) ||
            (loss->scope == DPS_WHOLE_HOST && is_about(meanwhile, n_everywhere))) {
            fold_into(loss, vague);
            return;
        }
    }
}

/* Two counters are not read at one instant.  So of a loss that goes on at either end of the stream,
 * one has a few more than the other. */
static double packets_at_ends(const struct dps_losses *losses, const struct dps_line *line)
{
    const struct dps_span *span = &losses->analyzer->cost->span;
    int64_t near_ns = DPS_MAX(losses->analyzer->cost->resolution_ns, SLACK_NS / 4);
    double n = dps_line_most(line, 0, span->start_ns + near_ns) +
               dps_line_most(line, span->end_ns - near_ns, span->end_ns);
    return DPS_MIN(n, dps_line_total(line) / 10);
}

/* The evidence that counted the most packets is the best.  If two counted about as many, the one
 * that is sure of their loss is preferred, and the one that knows more of their place. */
static double weight_of(const struct dps_losses *losses, const struct dps_evidence *evidence)
{
    if (!evidence)
        return 0;
    double weight = dps_line_total(evidence->line) * (evidence->is_unsure ? 0.9 : 1);
    if (evidence->role.is_placed && weight > 0)
        return weight + 0.25 + packets_at_ends(losses, evidence->line);
    if (evidence->role.is_host_wide)
        return weight * (losses->has_places ? 0.9 : 1) - 0.5;
    return weight;
}

/* Evidence with a doubt yields to the switch's own count, and to any other without a doubt that has
 * a burst, however much it counted.  'other' may be NULL, and has 'weight'. */
static bool is_better(const struct dps_losses *losses, const struct dps_evidence *evidence,
                      const struct dps_evidence *other, double weight)
{
    if (other && !evidence->doubt != !other->doubt) {
        const struct dps_evidence *plain = evidence->doubt ? other : evidence;
        if (plain->burst.bursts.end_ns || plain->role.part_of & DPS_OVERLAPS_OF_OFFLOAD)
            return plain == evidence;
    }
    return weight_of(losses, evidence) > weight;
}

/* Where only the hits on drop flows were recorded, OVS_DROP_LAST_ACTION is a loss if those were hit
 * about as often, or more. */
static void confirm_by_drop_flows(struct dps_losses *losses, struct dps_evidence *doubtful)
{
    DPS_EACH (evidence, &losses->evidence) {
        if (losses->causes.at[evidence->loss].subject ==
                losses->causes.at[doubtful->loss].subject &&
            evidence->is_unsure && !evidence->doubt &&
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
        loss->n_aside = loss->n_placed = 0;
        loss->is_duplicate = false;
    }
    DPS_EACH (evidence, &losses->evidence) {
        evidence->line = evidence->raw_line;
        evidence->burst = dps_burst_closed(evidence->raw_burst, &dps_drop_burst);
        evidence->n_explained = 0;
        evidence->doubt = evidence->role.doubt;
        evidence->is_unsure = evidence->doubt || evidence->role.counts_hits;
    }
    DPS_EACH (evidence, &losses->evidence) {
        struct dps_loss *loss = &losses->causes.at[evidence->loss];
        subtract_overlaps(losses, evidence);
        if (evidence->doubt)
            confirm_by_drop_flows(losses, evidence);
        if (dps_losses_set_aside(losses, loss, &evidence->role)) {
            if (evidence->role.is_host_wide && !evidence->is_unsure)
                loss->n_aside = DPS_MAX(loss->n_aside, dps_line_total(evidence->line));
        } else if (!(evidence->role.is_superseded && losses->has_places)) {
            loss->n_placed += evidence->role.is_placed ? dps_line_total(evidence->raw_line) : 0;
            if (is_better(losses, evidence, loss->best, weight_of(losses, loss->best)))
                loss->best = evidence;
        }
    }
}

/* A count of the whole host includes those of the namespaces.  If it has more than they have
 * together, it stands for them. */
static void compare_with_namespaces(struct dps_losses *losses, struct dps_loss *host)
{
    struct dps_loss *largest = NULL;
    double weight = 0;
    DPS_EACH (loss, &losses->causes) {
        if (loss == host || loss->subject != host->subject || !loss->best)
            continue;
        weight += weight_of(losses, loss->best);
        largest = !largest || dps_loss_total(loss) > dps_loss_total(largest) ? loss : largest;
    }
    if (!largest)
        return;
    if (!is_better(losses, host->best, largest->best, weight)) {
        fold_into(largest, host);
        return;
    }
    DPS_EACH (loss, &losses->causes) {
        if (loss != host && loss->subject == host->subject && loss->best)
            fold_into(host, loss);
    }
}

double dps_losses_in_namespaces(const struct dps_losses *losses, const char *subject)
{
    double total = 0;
    DPS_EACH (loss, &losses->causes)
        total +=
            loss->subject == subject && loss->scope != DPS_WHOLE_HOST ? dps_loss_total(loss) : 0;
    return total;
}

void dps_losses_reconcile(struct dps_losses *losses)
{
    choose_evidence(losses);
    DPS_EACH (evidence, &losses->evidence) {
        if (losses->causes.at[evidence->loss].scope == DPS_UNKNOWN_NAMESPACE)
            subtract_namespaces(losses, evidence);
    }
    DPS_EACH (loss, &losses->causes) {
        if (loss->best && loss->scope == DPS_WHOLE_HOST)
            compare_with_namespaces(losses, loss);
    }
    DPS_EACH (loss, &losses->causes) {
        if (dps_loss_total(loss) > 0 && !loss->is_duplicate && vagueness(loss))
            merge_duplicate(losses, loss, dps_losses_in_namespaces(losses, loss->subject));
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
