/* Which tc filter or program dropped the packets.
 *
 * An action counts its drops.  A program that gives its own verdict does not, but the ingress or
 * clsact qdisc counts for all of its filters together, in both directions.  Nothing counts for a
 * program on tcx or netkit. */
#include "analysis/tc/tc_filters.h"

#include "analysis/tc/filter_story.h"
#include "analysis/tc/settings.h"

enum {
    FILTERS,
    MATCHES,
    HOOKS,
    QDISCS
};

/* All rows end with the stream, so the tag marks the filters that were removed before. */
static void filter_left(void *context, void *state)
{
    const struct dps_ledger *ledger = context;
    ((struct dps_ledger_row *)state)->entry->tag = !ledger->analyzer->has_ended;
    dps_ledger_left(context, state);
}

static const struct dps_watch watches[] = {
    [FILTERS] = { { DPS_FILTER_METRICS },
                  sizeof(struct dps_ledger_row),
                  dps_ledger_joined,
                  dps_ledger_moved,
                  filter_left },
    [MATCHES] = DPS_LEDGER_WATCH("tc.match_info"),
    [HOOKS] = DPS_LEDGER_WATCH("tc.hook_crowded"),
    [QDISCS] = DPS_LEDGER_WATCH("qdisc.drops"),
};

/* A filter that was last seen this long before the first drop is taken to have gone by then. */
#define GONE_NS (2 * DPS_SECOND)

struct tc_ledger {
    struct dps_ledger ledger;
    bool has_filters, has_qdiscs; /* Their sources ran, so what has no row was not there. */
};

/* What the ingress or clsact qdisc of an interface has counted. */
struct hook_count {
    const char *kind; /* NULL if it has none. */
    double drops;
    struct dps_interval_sums when;
};

struct hook_inquiry {
    struct dps_loss_case *loss;
    struct dps_tc_site site;
    struct hook_count count;
    double n_lost;       /* At the site. */
    double n_by_filters; /* The part of that which no tcx program dropped; negative if unknown. */
    bool is_crowded, counts_are_shared;
    dps_ledger_list candidates;
    dps_tc_culprits culprits;
};

static const dps_ledger_list *entries(const struct dps_loss_case *loss, size_t watch)
{
    return dps_ledger_entries(loss->analyzer, &dps_tc_filters_analysis, &watches[watch]);
}

static const struct tc_ledger *ledger_of(const struct dps_loss_case *loss)
{
    return dps_analysis_state(loss->analyzer, &dps_tc_filters_analysis);
}

static bool is_on(const struct dps_ledger_entry *entry, const struct dps_loss_case *loss,
                  const char *interface)
{
    return dps_ledger_is(entry, "interface", interface) && dps_tc_is_in_case(entry, loss);
}

static bool is_at(const struct dps_ledger_entry *entry, const struct hook_inquiry *inquiry)
{
    const char *direction = inquiry->site.direction, *qdisc = dps_ledger_label(entry, "qdisc");
    return is_on(entry, inquiry->loss, inquiry->site.interface) &&
           (!*direction || dps_ledger_is(entry, "direction", direction)) &&
           (!*qdisc || !strcmp(qdisc, "ffff:"));
}

/* A redirect also counts what the qdisc of its target drops, which is that qdisc's loss. */
static bool has_counted(const struct dps_ledger_entry *filter)
{
    bool is_redirect = filter->known & DPS_BIT(DPS_FILTER_TARGET_DOWN);
    return filter->total[DPS_FILTER_DROPS] > 0 &&
           (!is_redirect || filter->peak[DPS_FILTER_TARGET_DOWN] > 0);
}

static void accuse(struct dps_loss_case *loss, const struct dps_ledger_entry *filter,
                   dps_tc_culprits *culprits)
{
    const char *match = dps_tc_note(entries(loss, MATCHES), filter, "match");
    struct dps_tc_culprit culprit = { filter->total[DPS_FILTER_DROPS],
                                      filter->rose,
                                      { *match ? match : NULL },
                                      dps_filter_report,
                                      filter };
    loss->analyzer->findings->failed |= !dps_array_push(culprits, culprit);
}

double dps_tc_accuse_filters_of(struct dps_loss_case *loss, const struct dps_ledger_entry *qdisc,
                                dps_tc_culprits *culprits)
{
    double sum = 0;
    DPS_EACH (filter, entries(loss, FILTERS)) {
        if (has_counted(*filter) && is_on(*filter, loss, dps_ledger_label(qdisc, "interface")) &&
            dps_ledger_is(*filter, "qdisc", dps_ledger_label(qdisc, "handle"))) {
            accuse(loss, *filter, culprits);
            sum += (*filter)->total[DPS_FILTER_DROPS];
        }
    }
    return sum;
}

void dps_tc_find_matches(const struct dps_loss_case *loss, const char *interface, const char *class,
                         struct dps_tc_culprit *culprit)
{
    size_t n = 0;
    DPS_EACH (note, entries(loss, MATCHES)) {
        if (n < DPS_TC_MAX_MATCHES && dps_ledger_is(*note, "class", class) &&
            is_on(*note, loss, interface))
            culprit->matches[n++] = dps_ledger_label(*note, "match");
    }
}

static void find_candidates(struct hook_inquiry *inquiry)
{
    struct dps_loss_case *loss = inquiry->loss;
    const char *blocks[2] = { "", "" };
    DPS_EACH (hook, entries(loss, HOOKS)) {
        if (!is_at(*hook, inquiry))
            continue;
        inquiry->is_crowded |= (*hook)->peak[0] > 0;
        blocks[dps_ledger_is(*hook, "direction", "egress")] = dps_ledger_label(*hook, "block");
    }
    DPS_EACH (each, entries(loss, FILTERS)) {
        struct dps_ledger_entry *filter = *each;
        const char *block = dps_ledger_label(filter, "block");
        bool is_here = *block ? (!strcmp(block, blocks[0]) || !strcmp(block, blocks[1])) &&
                                    dps_tc_is_in_case(filter, loss)
                              : is_at(filter, inquiry);
        if (is_here && !dps_ledger_is(filter, "kind", "netkit"))
            loss->analyzer->findings->failed |= !dps_array_push(&inquiry->candidates, filter);
    }
}

static bool is_on_tcx(const struct dps_ledger_entry *filter)
{
    return dps_ledger_is(filter, "kind", "tcx");
}

/* How likely it is that a candidate has dropped packets which it did not count. */
static int suspicion_of(const struct dps_ledger_entry *filter, const struct dps_loss_case *loss,
                        bool counts_are_shared)
{
    bool was_removed = filter->tag;
    if (was_removed && filter->last_ns + GONE_NS < loss->when.start_ns)
        return 0;
    if (!(filter->known & DPS_BIT(DPS_FILTER_DROPS)))
        return 2;
    if (filter->total[DPS_FILTER_DROPS] > 0 && (counts_are_shared || !has_counted(filter)))
        return 2;

    /* One that goes with its qdisc does not tell its last counts. */
    return was_removed ? 2 : 1;
}

/* Moves the likeliest of the candidates to 'suspects': those on tcx, the others, or both. */
static void suspect(struct hook_inquiry *inquiry, bool tcx, bool others,
                    struct dps_filter_suspects *suspects)
{
    struct dps_loss_case *loss = inquiry->loss;
    *suspects = (struct dps_filter_suspects){
        inquiry->site,
        .qdisc = others ? inquiry->count.kind : NULL,
        .is_crowded = others && inquiry->is_crowded,
        .is_recorded = ledger_of(loss)->has_filters,
    };
    for (int level = 2; level >= 0 && !suspects->filters.n; level--) {
        DPS_EACH (filter, &inquiry->candidates) {
            if (!*filter || !(is_on_tcx(*filter) ? tcx : others) ||
                suspicion_of(*filter, loss, inquiry->counts_are_shared) != level)
                continue;
            loss->analyzer->findings->failed |= !dps_array_push(&suspects->filters, *filter);
            *filter = NULL;
        }
    }
}

static void accuse_suspects(struct hook_inquiry *inquiry,
                            const struct dps_filter_suspects *suspects, double packets)
{
    struct dps_tc_culprit culprit = { packets, inquiry->count.when,
                                      .report = dps_filter_report_suspects, .subject = suspects };

    /* What the suspects have counted is part of their loss. */
    DPS_EACH (filter, &suspects->filters)
        culprit.packets +=
            !inquiry->counts_are_shared && has_counted(*filter) ? (*filter)->total[0] : 0;
    inquiry->loss->analyzer->findings->failed |= !dps_array_push(&inquiry->culprits, culprit);
}

static bool exceeds(double packets, double others)
{
    return packets > others && !dps_tc_counts_agree(packets, others);
}

static void explain_site(struct hook_inquiry *inquiry)
{
    find_candidates(inquiry);
    double n_counted = 0;
    DPS_EACH (filter, &inquiry->candidates)
        n_counted += has_counted(*filter) ? (*filter)->total[DPS_FILTER_DROPS] : 0;

    /* A shared block or action counts for other places too. */
    inquiry->counts_are_shared = exceeds(n_counted, inquiry->n_lost);
    n_counted = inquiry->counts_are_shared ? 0 : n_counted;
    bool is_split = inquiry->n_by_filters >= 0;
    double n_by_filters = is_split ? inquiry->n_by_filters : inquiry->n_lost;

    struct dps_filter_suspects on_tcx = { 0 }, others = { 0 };
    if (exceeds(inquiry->n_lost, n_by_filters))
        suspect(inquiry, true, false, &on_tcx);
    if (on_tcx.filters.n)
        accuse_suspects(inquiry, &on_tcx, inquiry->n_lost - n_by_filters);
    else
        n_by_filters = inquiry->n_lost;
    if (exceeds(n_by_filters, n_counted)) {
        suspect(inquiry, !is_split, true, &others);
        accuse_suspects(inquiry, &others, n_by_filters - n_counted);
    }
    DPS_EACH (filter, &inquiry->candidates) {
        if (*filter && !inquiry->counts_are_shared && has_counted(*filter))
            accuse(inquiry->loss, *filter, &inquiry->culprits);
    }
    dps_tc_rank(&inquiry->culprits);
    dps_tc_blame(inquiry->loss, &inquiry->site, &inquiry->culprits);
    dps_array_free(&on_tcx.filters);
    dps_array_free(&others.filters);
    dps_array_free(&inquiry->candidates);
    dps_array_free(&inquiry->culprits);
}

static void explain_interface(struct dps_loss_case *loss, const char *interface,
                              struct hook_count count)
{
    double n_in_flows = dps_tc_unclaimed_at(loss, &(struct dps_tc_site){ interface, "" });
    if (n_in_flows == 0 && count.drops > 0) {
        const char *direction = strcmp(count.kind, "ingress") != 0 ? "" : "ingress";
        explain_site(&(struct hook_inquiry){
            loss, { interface, direction }, count, count.drops, count.drops });
    }
    static const char *const directions[] = { "ingress", "egress" };
    for (size_t i = 0; i < DPS_COUNT(directions); i++) {
        struct hook_inquiry inquiry = { loss, { interface, directions[i] }, count };
        inquiry.n_lost = dps_tc_unclaimed_at(loss, &inquiry.site);
        if (inquiry.n_lost == 0)
            continue;

        /* The qdisc has one counter for both directions. */
        if (inquiry.n_lost == n_in_flows)
            inquiry.n_lost = DPS_MAX(inquiry.n_lost, count.drops);
        inquiry.n_by_filters = !ledger_of(loss)->has_qdiscs                       ? -1
                               : !exceeds(n_in_flows, count.drops)                ? inquiry.n_lost
                               : inquiry.n_lost >= n_in_flows || count.drops == 0 ? count.drops
                                                                                  : -1;
        explain_site(&inquiry);
    }
}

/* netkit gives its drops no reason, so they are in a case of another cause.  The packet has the
 * primary device when the peer's program drops it. */
static void explain_netkit(struct dps_loss_case *loss, const char *interface)
{
    struct dps_filter_suspects suspects = { { interface, "ingress" } };
    struct dps_tc_site site = { interface, "", "netkit_xmit" };
    DPS_EACH (filter, entries(loss, FILTERS)) {
        if (dps_ledger_is(*filter, "kind", "netkit") && is_on(*filter, loss, interface) &&
            dps_ledger_is(*filter, "direction", "ingress"))
            loss->analyzer->findings->failed |= !dps_array_push(&suspects.filters, *filter);
    }
    struct dps_tc_culprit culprit = { .report = dps_filter_report_suspects, .subject = &suspects };
    if (suspects.filters.n)
        dps_tc_blame(loss, &site, &(dps_tc_culprits){ &culprit, 1 });
    dps_array_free(&suspects.filters);
}

static void explain(struct dps_loss_case *loss, void *state)
{
    DPS_EACH (flow, &loss->flows) {
        if (!flow->is_claimed && !strcmp(flow->function, "netkit_xmit"))
            explain_netkit(loss, flow->interface);
    }
    if (!dps_case_is(loss, "tc") || !loss->netns)
        return;

    DPS_MAP(struct hook_count) counts = { 0 };
    bool *failed = &loss->analyzer->findings->failed;
    DPS_EACH (flow, &loss->flows) {
        if (*flow->interface)
            *failed |=
                !dps_map_add(&counts, dps_name_key(flow->interface), (struct hook_count){ 0 });
    }
    DPS_EACH (each, entries(loss, QDISCS)) {
        const struct dps_ledger_entry *qdisc = *each;
        if (!dps_tc_is_hook_qdisc(qdisc) || !dps_tc_is_in_case(qdisc, loss))
            continue;
        struct hook_count *count = dps_map_add(
            &counts, dps_name_key(dps_ledger_label(qdisc, "interface")), (struct hook_count){ 0 });
        *failed |= !count;
        if (!count)
            continue;
        count->kind = dps_ledger_label(qdisc, "kind");
        count->drops += qdisc->total[0];
        dps_interval_sums_extend(&count->when, &qdisc->rose);
    }
    DPS_EACH (count, &counts)
        explain_interface(loss, dps_name_of(&counts, count), *count);
    dps_map_free(&counts);
}

static void add(void *state, const struct dps_frame *frame)
{
    struct tc_ledger *ledger = state;
    ledger->has_filters |= !strcmp(frame->source, "tc");
    ledger->has_qdiscs |= !strcmp(frame->source, "qdisc");
}

const struct dps_analysis_class dps_tc_filters_analysis = {
    .state_size = sizeof(struct tc_ledger),
    DPS_WATCHES(watches),
    .add = add,
    .explain = explain,
    .free = dps_ledger_free,
};
