/* Puts the dropped packets of each cause into words: a finding, a hint or a remark. */
#include <math.h>

#include "analysis/losses/evidence.h"

/* From this share of its limit on, conntrack's table counts as full: entries expire all the time.
 */
#define CONNTRACK_FULL 0.9

#define ON_WHOLE_HOST " on the whole host"

static void put_evidence(struct dps_buf *out, const struct dps_loss *loss,
                         struct dps_finding *finding)
{
    size_t n_metrics = 0;
    for (size_t i = 0; i < loss->series.n; i++) {
        const struct dps_loss_series *series = &loss->series.at[i];
        dps_buf_printf(out, "%s%s%s%s%s %s", i ? "; " : "", series->metric,
                       *series->name ? " (" : "", series->name, *series->name ? ")" : "",
                       dps_human_total(series->total).text);
        size_t known = 0;
        while (known < n_metrics && strcmp(finding->metrics[known], series->metric) != 0)
            known++;
        if (known == n_metrics)
            finding->metrics[n_metrics++] = series->metric;
    }
    dps_buf_printf(out, ". Up to %s in a second.",
                   dps_human_count(loss->best->burst.peak_rate).text);
    if (loss->best->n_explained > 0)
        dps_buf_printf(out, " Another cause accounts for %s, which are left out.",
                       dps_human_total(loss->best->n_explained).text);
}

/* The time of the bursts, unless most of the packets were lost outside of them. */
static struct dps_interval_sums span_of(const struct dps_loss *loss)
{
    const struct dps_burst *burst = &loss->best->burst;
    return burst->bursts.sums[DPS_PART] >= dps_loss_total(loss) / 2 ? burst->bursts : burst->active;
}

/* Evidence that is unsure but has no words for its doubt has counted the hits on drop flows. */
static void find_hint(struct dps_losses *losses, const struct dps_loss *loss)
{
    struct dps_findings *out = losses->analyzer->findings;
    struct dps_finding finding = { "drops", DPS_HINT, .score = 49, .advice = loss->cause->advice };
    struct dps_human total = dps_human_total(dps_loss_total(loss));
    dps_buf_puts(&out->subject, loss->subject);
    put_evidence(&out->evidence, loss, &finding);
    if (loss->best->doubt) {
        dps_buf_printf(&out->title, "%s packets%s %s", total.text,
                       loss->best->role.is_host_wide ? ON_WHOLE_HOST : "", loss->best->doubt);
    } else {
        dps_buf_printf(&out->title, "Open vSwitch's drop flows were hit %s times", total.text);
        dps_buf_puts(&out->evidence,
                     " A packet that came to such a flow by resubmit may still have "
                     "been sent on, and may count more than once.");
    }
    dps_analysis_find(losses->analyzer, span_of(loss), finding);
}

/* A cause without a key is named by the kernel's reason, or by the source's own word for it. */
static void put_words(struct dps_buf *out, const struct dps_loss *loss)
{
    if (loss->cause->words)
        dps_buf_puts(out, loss->cause->words);
    else
        dps_buf_printf(out, "by %s", loss->source);
    if (!loss->cause->key)
        dps_buf_printf(out, " as %s", loss->subject);
}

/* Ends the title.  It names a qdisc or a rule only if that one dropped all of the packets. */
static void put_cause(const struct dps_losses *losses, const struct dps_loss *loss)
{
    struct dps_findings *out = losses->analyzer->findings;
    for (size_t i = 0; i < loss->series.n; i++) {
        const struct dps_loss_series *series = &loss->series.at[i];
        const char *lead = dps_is_ovs_cause(series->metric) ? "by Open vSwitch: "
                           : dps_loss_is(loss, "qdisc") && !strcmp(series->metric, DPS_QDISC_DROPS)
                               ? "by qdisc "
                               : NULL;
        if (lead && series->total == dps_loss_total(loss)) {
            dps_buf_printf(&out->title, "%s%s", lead, series->name);
            return;
        }
    }
    if (dps_loss_is(loss, "conntrack") &&
        dps_ratio(losses->conntrack.entries, losses->conntrack.limit) >= CONNTRACK_FULL)
        dps_buf_puts(&out->title, "at a full conntrack table");
    else
        put_words(&out->title, loss);
}

static void find_drops(struct dps_losses *losses, const struct dps_loss *loss)
{
    struct dps_findings *out = losses->analyzer->findings;
    const struct dps_cost *cost = losses->analyzer->cost;
    double share = dps_ratio(dps_loss_total(loss), cost->traffic.packets);
    struct dps_finding finding = { "drops", DPS_LOSS, .advice = loss->cause->advice };

    /* From a hundredth of the traffic on, a loss matters more than any limit. */
    double weight = isnan(share) ? dps_loss_total(loss) / 1e5 : share;
    finding.score = 50 + 50 * weight / (weight + 0.005) - (loss->cause->flags & DPS_CAUSE_VAGUE);

    dps_buf_puts(&out->subject, loss->subject);
    dps_buf_printf(&out->title, "%s packets were dropped ",
                   dps_human_total(dps_loss_total(loss)).text);
    put_cause(losses, loss);
    if (loss->best->role.is_host_wide)
        dps_buf_puts(&out->title, ON_WHOLE_HOST);
    put_evidence(&out->evidence, loss, &finding);
    if (dps_loss_is(loss, "conntrack") && losses->conntrack.limit > 0)
        dps_buf_printf(&out->evidence, " The table then had up to %s of %s entries.",
                       dps_human_total(losses->conntrack.entries).text,
                       dps_human_total(losses->conntrack.limit).text);
    if (share <= 1 && !loss->best->role.is_host_wide)
        dps_buf_printf(&out->evidence, " That is %s of the packets of %s.",
                       dps_human_share(share).text, cost->where);
    dps_analysis_find(losses->analyzer, span_of(loss), finding);
}

/* What the whole host has lost beyond the counts of the chosen namespaces may be theirs or not. */
static void remark_on_whole_host(struct dps_losses *losses)
{
    struct dps_findings *out = losses->analyzer->findings;
    losses->has_drops_aside = false;
    DPS_EACH (loss, &losses->causes) {
        double n_more = loss->n_host_wide - dps_loss_total(loss);
        losses->has_drops_aside |= n_more >= 1;
        if (n_more < DPS_MIN_DROPS)
            continue;
        dps_buf_printf(&out->evidence, "%s%s%s ",
                       out->evidence.len ? "; "
                                         : "Dropped on the whole host, in the chosen namespaces or "
                                           "in others: ",
                       dps_human_total(n_more).text, loss->best ? " more" : "");
        put_words(&out->evidence, loss);
    }
    if (out->evidence.len) {
        dps_buf_putc(&out->evidence, '.');
        dps_findings_remark(out);
    }
}

void dps_losses_add_findings(struct dps_losses *losses)
{
    double n_stray = 0;
    bool are_host_wide = false;
    DPS_EACH (loss, &losses->causes) {
        if (!loss->best || loss->is_duplicate)
            continue;
        if (loss->best->is_unsure && loss->best->burst.bursts.end_ns) {
            find_hint(losses, loss);
        } else if (loss->best->burst.bursts.end_ns || (loss->cause->flags & DPS_CAUSE_OVERFLOW &&
                                                       dps_loss_total(loss) >= DPS_MIN_DROPS)) {
            find_drops(losses, loss);
        } else if (!loss->best->is_unsure) {
            n_stray += dps_loss_total(loss);
            are_host_wide |= loss->best->role.is_host_wide && dps_loss_total(loss) > 0;
        }
    }
    if (n_stray > 0) {
        dps_buf_printf(&losses->analyzer->findings->evidence,
                       "Stray drops, too few or too slow for a finding: %s%s.",
                       dps_human_total(n_stray).text, are_host_wide ? ON_WHOLE_HOST : "");
        dps_findings_remark(losses->analyzer->findings);
    }
    remark_on_whole_host(losses);
}
