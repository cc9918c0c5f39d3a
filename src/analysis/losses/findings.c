/* Makes a case of each loss, offers it to the analyses that can explain it, and adds the remarks on
 * what is no finding. */
#include "analysis/firewall/firewall.h"
#include "analysis/losses/claim.h"

/* Explaining takes time, so only the largest cases are offered. */
#define MAX_CASES_OFFERED 128
#define MAX_FINDINGS 20

struct case_file {
    const struct dps_loss *loss;
    dps_lost_flows flows;
};

typedef DPS_ARRAY(struct case_file) case_files;

/* The time of the bursts, unless most of the packets were lost outside of them. */
static struct dps_interval_sums span_of(const struct dps_loss *loss)
{
    const struct dps_burst *burst = &loss->best->burst;
    return burst->bursts.sums[DPS_PART] >= dps_loss_total(loss) / 2 ? burst->bursts : burst->active;
}

static void offer_case(struct dps_losses *losses, struct case_file *file, struct dps_strays *strays,
                       bool is_offered)
{
    struct dps_loss_claim claim = { losses, file->loss, strays };
    struct dps_loss_case loss = { .analyzer = losses->analyzer,
                                  .cause = file->loss->cause,
                                  .netns = dps_loss_netns(losses, file->loss),
                                  .when = span_of(file->loss),
                                  .n_unclaimed = dps_loss_total(file->loss),
                                  .flows = file->flows,
                                  .claim = &claim };
    DPS_EACH (analysis, &losses->analyzer->analyses) {
        if (!is_offered || !analysis->class->explain || loss.n_unclaimed <= 0)
            continue;
        analysis->class->explain(&loss, analysis->state);
        dps_case_report(&loss, (struct dps_loss_story){ 0 });
    }
    dps_case_report_rest(&loss);
    dps_buf_free(&loss.why);
    dps_buf_free(&loss.evidence);
    dps_buf_free(&loss.advice);
    dps_facts_free(&loss.where);
    dps_facts_free(&loss.whose);
    dps_array_free(&claim.flows);
    dps_array_free(&claim.suspects);
}

static struct case_file *find_file(const case_files *files, size_t scope, const char *cause)
{
    DPS_EACH (file, files) {
        if (file->loss->scope == scope && dps_loss_is(file->loss, cause))
            return file;
    }
    return NULL;
}

/* The kernel gives conntrack's drops the reason of netfilter's.  It drops only the first packet of
 * a connection, so of the flows that may be its own, the smallest are taken first. */
static bool move_conntrack_flows(const struct dps_losses *losses, struct case_file *firewall,
                                 struct case_file *conntrack)
{
    double wanted = dps_flows_sum(&firewall->flows).packets - dps_loss_total(firewall->loss);
    if (wanted <= 0)
        return true;
    enum dps_blame *blames = calloc(firewall->flows.n, sizeof *blames);
    if (!blames)
        return false;
    dps_firewall_blame(losses->analyzer, dps_loss_netns(losses, firewall->loss), &firewall->flows,
                       blames);
    bool ok = true;
    for (enum dps_blame blame = DPS_BLAME_NONE; blame <= DPS_BLAME_CERTAIN; blame++) {
        for (size_t i = firewall->flows.n; i-- > 0 && wanted > 0;) {
            struct dps_lost_flow *flow = &firewall->flows.at[i], part = *flow;
            if (flow->packets == 0 || blames[i] != blame)
                continue;
            part.packets = DPS_MIN(wanted, flow->packets);
            flow->packets -= part.packets;
            wanted -= part.packets;
            ok &= dps_array_push(&conntrack->flows, part);
        }
    }
    free(blames);
    dps_flows_group(&conntrack->flows, DPS_BY_ALL);
    dps_flows_group(&firewall->flows, DPS_BY_ALL);
    while (firewall->flows.n && firewall->flows.at[firewall->flows.n - 1].packets == 0)
        firewall->flows.n--;
    return ok;
}

/* Makes a file for each loss, with its flows.  False if memory ran out. */
static bool gather_files(const struct dps_losses *losses, case_files *files)
{
    DPS_EACH (loss, &losses->causes) {
        if (!dps_array_push(files, (struct case_file){ loss }))
            return false;
    }
    if (!files->at)
        return true;
    bool ok = true;
    DPS_EACH (entry, dps_losses_flows(losses)) {
        struct case_file *file = &files->at[dps_flow_loss_index(*entry)];
        struct dps_lost_flow flow = dps_lost_flow_of(*entry);
        flow.is_routine = (*entry)->tag & DPS_FLOW_ROUTINE;
        if (flow.packets > 0 && file->loss->n_placed > 0)
            ok &= dps_array_push(&file->flows, flow);
    }
    DPS_EACH (file, files)
        dps_flows_group(&file->flows, DPS_BY_ALL);
    DPS_EACH (file, files) {
        bool is_conntrack = dps_loss_is(file->loss, "conntrack");
        if (!is_conntrack && !dps_loss_is(file->loss, "ovs_table_miss"))
            continue;
        struct case_file *other =
            find_file(files, file->loss->scope, is_conntrack ? "firewall" : "ovs_flow");
        if (other && is_conntrack)
            ok &= move_conntrack_flows(losses, other, file);
        else if (other)
            ok &= dps_array_extend(&file->flows, &other->flows);
    }
    return ok;
}

static int compare_files(const void *a, const void *b)
{
    const struct dps_loss *left = ((const struct case_file *)a)->loss;
    const struct dps_loss *right = ((const struct case_file *)b)->loss;
    return DPS_COMPARE(dps_loss_total(right) - right->n_routine,
                       dps_loss_total(left) - left->n_routine)
               ?: DPS_COMPARE(left, right);
}

static int compare_scores(const void *a, const void *b)
{
    const struct dps_finding *left = a, *right = b;
    return DPS_COMPARE(right->score, left->score) ?: strcmp(left->title, right->title);
}

/* Leaves the gravest of the findings from the index 'first' on, and says how many more there are.
 */
static void cap_findings(struct dps_findings *out, size_t first)
{
    if (out->list.n <= first + MAX_FINDINGS)
        return;
    qsort(out->list.at + first, out->list.n - first, sizeof *out->list.at, compare_scores);
    struct dps_findings surplus = { 0 };
    double packets = 0;
    while (out->list.n > first + MAX_FINDINGS &&
           dps_array_push(&surplus.list, out->list.at[out->list.n - 1]))
        packets += out->list.at[--out->list.n].packets;
    dps_buf_printf(
        &out->evidence,
        "Only the %d largest losses are listed. Left out: %s more, of %s packets in all.",
        MAX_FINDINGS, dps_human_exact(surplus.list.n).text, dps_human_total(packets).text);
    dps_findings_remark(out);
    dps_findings_free(&surplus);
}

static void remark_on_strays(struct dps_findings *out, const struct dps_strays *strays)
{
    if (!strays->n_kinds)
        return;
    dps_buf_printf(&out->evidence, "Stray drops (%s%s, routine or too few for a finding):",
                   dps_human_counted((uint64_t)strays->packets, "packet").text,
                   strays->are_host_wide ? DPS_ON_WHOLE_HOST : "");
    for (size_t i = 0; i < strays->named.n; i++)
        dps_buf_printf(&out->evidence, "%s %s", i ? ";" : "", strays->named.at[i].words);
    if (strays->n_kinds > strays->named.n)
        dps_buf_printf(&out->evidence, "; and others in %s",
                       dps_human_counted(strays->n_kinds - strays->named.n, "place").text);
    dps_buf_putc(&out->evidence, '.');
    dps_findings_remark(out);
}

/* What the whole host has lost beyond the counts of the chosen namespaces may be theirs or not. */
static void remark_on_whole_host(struct dps_losses *losses)
{
    struct dps_findings *out = losses->analyzer->findings;
    losses->has_drops_aside = false;
    DPS_EACH (loss, &losses->causes) {
        if (loss->n_aside == 0)
            continue;
        double n_chosen = dps_losses_in_namespaces(losses, loss->subject);
        double n_more = loss->n_aside - n_chosen;
        losses->has_drops_aside |= n_more >= 1;
        if (n_more < DPS_MIN_DROPS)
            continue;
        if (out->evidence.len)
            dps_buf_puts(&out->evidence, "; ");
        else
            dps_buf_printf(&out->evidence, "Dropped on the whole host, %s: ",
                           losses->has_places ? "outside of the chosen namespaces"
                                              : "in the chosen namespaces or in others");
        dps_buf_printf(&out->evidence, "%s%s ", dps_human_total(n_more).text,
                       n_chosen > 0 ? " more" : "");
        dps_loss_put_words(&out->evidence, loss);
    }
    if (out->evidence.len) {
        dps_buf_putc(&out->evidence, '.');
        dps_findings_remark(out);
    }
}

void dps_losses_add_findings(struct dps_losses *losses)
{
    struct dps_findings *out = losses->analyzer->findings;
    struct dps_strays strays = { 0 };
    case_files files = { 0 };
    size_t first = out->list.n, n_cases = 0;
    out->failed |= !gather_files(losses, &files);
    dps_array_sort(&files, compare_files);
    DPS_EACH (file, &files) {
        if (dps_loss_total(file->loss) > 0 && !file->loss->is_duplicate && !out->failed)
            offer_case(losses, file, &strays, n_cases++ < MAX_CASES_OFFERED);
        dps_array_free(&file->flows);
    }
    dps_array_free(&files);
    cap_findings(out, first);
    remark_on_strays(out, &strays);
    remark_on_whole_host(losses);
}
