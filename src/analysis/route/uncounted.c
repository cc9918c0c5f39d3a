/* Two faults that the kernel does not tell from a healthy host's doings: frames that are sent to a
 * wrong MAC address, and a local sender that meets a rejecting route.  The first is a finding where
 * the packets are for the interface's own IP address.  The rest are remarks, which are made only if
 * no loss was found, so that "no findings" is not the whole answer. */
#include "analysis/ledger.h"
#include "analysis/losses/flows.h"
#include "analysis/losses/follow_command.h"
#include "analysis/netns/namespaces.h"
#include "analysis/route/addresses.h"

#define MAX_NAMED 3
#define MAX_FINDINGS 8

/* A bridge floods the first frames to an address that it has not learned. */
#define MIN_MISADDRESSED 3

enum {
    REJECTS,
    PLACES,
    FLOWS
};

static bool misaddressed_joined(void *context, const struct dps_watch *watch, void *state)
{
    return !strcmp(dps_watched_label(state, "reason"), "OTHERHOST") &&
           dps_ledger_joined(context, watch, state);
}

#define MISADDRESSED(metric)                                                              \
    {                                                                                     \
        { metric }, sizeof(struct dps_ledger_row), misaddressed_joined, dps_ledger_moved, \
            dps_ledger_left, .skips_rest = true                                           \
    }

static const struct dps_watch watches[] = {
    [REJECTS] = DPS_LEDGER_WATCH("route.reject_info"),
    [PLACES] = MISADDRESSED("drop.place_packets"),
    [FLOWS] = MISADDRESSED("drop.flow_packets"),
};

static const dps_ledger_list *entries_of(const struct dps_analyzer *analyzer, size_t watch)
{
    return dps_ledger_entries(analyzer, &dps_uncounted_analysis, &watches[watch]);
}

static void find_wrong_mac(struct dps_analyzer *analyzer, const char *netns,
                           const struct dps_lost_flow *flow)
{
    struct dps_findings *out = analyzer->findings;
    dps_buf_puts(&out->subject, "wrong_mac");
    dps_flow_put_packets(&out->title, flow);
    dps_buf_printf(&out->title, " %s dropped as addressed to another MAC address",
                   flow->packets == 1 ? "was" : "were");
    dps_netns_describe_link(analyzer, netns, flow->interface, &out->where);
    dps_facts_text(&out->where, "reason", flow->reason);
    if (*flow->source)
        dps_facts_say(&out->whose, "", "from %s", flow->source);
    dps_facts_text(&out->whose, "protocol", flow->protocol);
    dps_facts_text(&out->whose, "source", flow->source);
    dps_facts_text(&out->whose, "destination", flow->destination);
    dps_facts_digits(&out->whose, "port", flow->destination_port);
    dps_buf_printf(&out->evidence,
                   "%s has their IP address, but the frames had another MAC address, or the tag of "
                   "a VLAN that it does not have.",
                   flow->interface);
    dps_analysis_find(analyzer, flow->when,
                      (struct dps_finding){
                          "drops", DPS_LOSS,
                          .advice = "Correct or delete the neighbour entry for this address in the "
                                    "sender or the last router, or give both ends the same VLAN.",
                          .metrics = { "drop.flow_packets" }, .packets = flow->packets,
                          .netns = netns, .interface = flow->interface,
                          .score = dps_loss_score(analyzer, flow->packets) });
}

/* A switch also floods frames for other hosts, but those have other IP addresses. */
static void judge_misaddressed(struct dps_analyzer *analyzer)
{
    DPS_MAP(struct misaddressed {
        const char *netns;
        dps_lost_flows flows;
    })
    targets = { 0 };
    DPS_EACH (entry, entries_of(analyzer, FLOWS)) {
        struct dps_lost_flow flow = dps_lost_flow_of(*entry);
        const char *netns = dps_ledger_label(*entry, "netns");
        struct dps_address_home home;
        if (!(flow.packets > 0) || !dps_address_find(analyzer, flow.destination, netns, &home) ||
            strcmp(home.netns, netns) != 0 || strcmp(home.interface, flow.interface) != 0)
            continue;
        dps_buf_printf(&analyzer->key, "%s %s", flow.destination, netns);
        struct misaddressed *target =
            dps_map_add(&targets, dps_slice_of(dps_scratch_take(&analyzer->key)),
                        (struct misaddressed){ netns });
        analyzer->findings->failed |= !target || !dps_array_push(&target->flows, flow);
    }
    size_t n_found = 0;
    DPS_EACH (target, &targets) {
        struct dps_lost_flow sum = dps_flows_sum(&target->flows);
        if (sum.packets * DPS_ATTEMPT_PERIOD_NS >= dps_analysis_run_ns(analyzer) &&
            n_found++ < MAX_FINDINGS) {
            dps_findings_follow(analyzer->findings, &target->flows);
            find_wrong_mac(analyzer, target->netns, &sum);
        }
        dps_array_free(&target->flows);
    }
    dps_map_free(&targets);
    if (n_found > MAX_FINDINGS) {
        dps_buf_printf(&analyzer->findings->evidence,
                       "Packets for %s came to a wrong MAC address too.",
                       dps_human_counted(n_found - MAX_FINDINGS, "more destination").text);
        dps_findings_remark(analyzer->findings);
    }
}

static void remark_on_rejects(struct dps_analyzer *analyzer, const dps_ledger_list *routes)
{
    struct dps_buf *out = &analyzer->findings->evidence;
    if (!routes->n)
        return;
    dps_buf_puts(out, "The kernel does not count what a local sender loses to a rejecting route: "
                      "its call fails. Such routes are");
    for (size_t i = 0; i < DPS_MIN(routes->n, (size_t)MAX_NAMED); i++) {
        const struct dps_ledger_entry *route = routes->at[i];
        dps_buf_printf(out, "%s \"%s\" in namespace %s", i ? "," : "",
                       dps_ledger_label(route, "route"),
                       dps_netns_name(analyzer, dps_ledger_label(route, "netns")));
        if (!dps_ledger_is(route, "table", "main"))
            dps_buf_printf(out, " (table %s)", dps_ledger_label(route, "table"));
    }
    dps_buf_puts(out, routes->n > MAX_NAMED ? ", and others." : ".");
    dps_findings_remark(analyzer->findings);
}

static void remark_on_misaddressed(struct dps_analyzer *analyzer, const dps_ledger_list *places)
{
    struct dps_buf *out = &analyzer->findings->evidence;
    const struct dps_ledger_entry *most = NULL;
    DPS_EACH (place, places)
        most = !most || (*place)->total[0] > most->total[0] ? *place : most;
    if (!most || most->total[0] < MIN_MISADDRESSED)
        return;
    dps_buf_printf(out, "%s packets came to ", dps_human_total(most->total[0]).text);
    dps_address_put_home(out, (struct dps_address_home){ dps_ledger_label(most, "netns"),
                                                         dps_ledger_label(most, "interface") });
    dps_buf_puts(out, " with another MAC address or an unknown VLAN, and were dropped. That is "
                      "normal where a switch floods. If they were meant for it, correct the "
                      "sender's neighbour entry or VLAN.");
    dps_findings_remark(analyzer->findings);
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    judge_misaddressed(analyzer);
    DPS_EACH (finding, &analyzer->findings->list) {
        if (finding->severity == DPS_LOSS)
            return;
    }
    remark_on_rejects(analyzer, entries_of(analyzer, REJECTS));
    remark_on_misaddressed(analyzer, entries_of(analyzer, PLACES));
}

const struct dps_analysis_class dps_uncounted_analysis = DPS_LEDGER_CLASS(watches, .judge = judge);
