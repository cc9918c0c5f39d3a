/* Says which XDP program dropped packets, and on which interface. */
#include "analysis/ledger.h"
#include "analysis/links.h"
#include "analysis/losses/case.h"

enum {
    PROGRAMS,
    COUNTERS
};

static const struct dps_watch watches[] = {
    [PROGRAMS] = DPS_LEDGER_WATCH("nic.xdp_info"),
    [COUNTERS] = DPS_LEDGER_WATCH("nic.driver_count"),
};

static const dps_ledger_list *entries(const struct dps_loss_case *loss, size_t watch)
{
    return dps_ledger_entries(loss->analyzer, &dps_xdp_drops_analysis, &watches[watch]);
}

static bool is_on(const struct dps_ledger_entry *entry, const char *netns, const char *interface)
{
    return dps_ledger_is(entry, "netns", netns) && dps_ledger_is(entry, "interface", interface);
}

/* A driver may have a counter for each queue, and one for their sum. */
static void claim_driver_counts(struct dps_loss_case *loss, const char *interface)
{
    struct dps_interval_sums queues = { 0 }, whole = { 0 };
    DPS_EACH (entry, entries(loss, COUNTERS)) {
        if (!(*entry)->rose.end_ns || !is_on(*entry, loss->netns, interface))
            continue;
        struct dps_watched row = { .state.row = (*entry)->row, .table = (*entry)->table };
        const struct dps_driver_counter *counter =
            dps_link_counter_of(dps_links_of(loss->analyzer), &row);
        if (counter && counter->cause && !strcmp(counter->cause, "xdp"))
            dps_interval_sums_extend(counter->flags & DPS_DRIVER_REPEATS ? &queues : &whole,
                                     &(*entry)->rose);
    }
    struct dps_interval_sums most = whole.sums[0] >= queues.sums[0] ? whole : queues;
    if (most.sums[0] > 0)
        dps_case_claim_count(loss, most.sums[0], most);
}

static const char *name_of(const struct dps_ledger_entry *program)
{
    const char *name = dps_ledger_label(program, "program");
    return *name ? name : dps_ledger_label(program, "id");
}

/* Several programs may have been on the interface in turn while it dropped. */
static bool was_attached(const struct dps_loss_case *loss, const struct dps_ledger_entry *program)
{
    int64_t slack_ns = 2 * loss->analyzer->cost->resolution_ns;
    bool was_replaced = false;
    DPS_EACH (other, entries(loss, PROGRAMS)) {
        was_replaced |= (*other)->row->id > program->row->id &&
                        (*other)->first_ns <= loss->when.start_ns &&
                        is_on(*other, loss->netns, dps_ledger_label(program, "interface"));
    }
    return !was_replaced && program->first_ns <= loss->when.end_ns + slack_ns;
}

static void explain_interface(struct dps_loss_case *loss, const char *interface)
{
    const struct dps_ledger_entry *last = NULL;
    DPS_EACH (entry, entries(loss, PROGRAMS)) {
        if (!is_on(*entry, loss->netns, interface) || !was_attached(loss, *entry) ||
            (last && dps_ledger_is(last, "id", dps_ledger_label(*entry, "id"))))
            continue;
        dps_buf_printf(&loss->why, "%s %s", last ? " or" : " by XDP program", name_of(*entry));
        dps_facts_say(&loss->where, " or ", "%s XDP program %s (id %s)",
                      dps_ledger_label(*entry, "mode"), name_of(*entry),
                      dps_ledger_label(*entry, "id"));
        last = *entry;
    }
    if (!last)
        return;
    DPS_EACH (flow, &loss->flows) {
        if (!strcmp(flow->interface, interface))
            dps_case_claim_flow(loss, flow);
    }
    claim_driver_counts(loss, interface);
    dps_facts_text(&loss->where, "hook", "xdp");
    dps_facts_text(&loss->where, "program", dps_ledger_label(last, "program"));
    dps_facts_digits(&loss->where, "program_id", dps_ledger_label(last, "id"));
    dps_facts_text(&loss->where, "mode", dps_ledger_label(last, "mode"));
    dps_buf_puts(&loss->advice, "The program returned XDP_DROP or XDP_ABORTED for them. If that is "
                                "not meant, correct it or its maps, or detach it.");
    dps_case_report(loss, (struct dps_loss_story){ interface, .metric = "nic.xdp_info" });
}

static void explain(struct dps_loss_case *loss, void *state)
{
    if (!dps_case_is(loss, "xdp") || !loss->netns)
        return;
    const dps_ledger_list *programs = entries(loss, PROGRAMS);
    DPS_EACH (entry, programs) {
        const char *interface = dps_ledger_label(*entry, "interface");
        if (!dps_ledger_is(*entry, "netns", loss->netns))
            continue;
        struct dps_ledger_entry **first = programs->at;
        while (!is_on(*first, loss->netns, interface))
            first++;
        if (first == entry)
            explain_interface(loss, interface);
    }
}

const struct dps_analysis_class dps_xdp_drops_analysis =
    DPS_LEDGER_CLASS(watches, .explain = explain);
