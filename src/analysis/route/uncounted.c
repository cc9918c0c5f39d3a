/* Remarks on two faults that the kernel does not tell from a healthy host's doings: a local sender
 * that meets a rejecting route, and frames that are sent to a wrong MAC address.  They are made
 * only if no loss was found, so that "no findings" is not the whole answer. */
#include "analysis/ledger.h"
#include "analysis/netns/namespaces.h"
#include "analysis/route/addresses.h"

#define MAX_NAMED 3

/* A bridge floods the first frames to an address that it has not learned. */
#define MIN_MISADDRESSED 3

enum {
    REJECTS,
    PLACES
};

static bool place_joined(void *context, const struct dps_watch *watch, void *state)
{
    return !strcmp(dps_watched_label(state, "reason"), "OTHERHOST") &&
           dps_ledger_joined(context, watch, state);
}

static const struct dps_watch watches[] = {
    [REJECTS] = DPS_LEDGER_WATCH("route.reject_info"),
    [PLACES] = { { "drop.place_packets" },
                 sizeof(struct dps_ledger_row),
                 place_joined,
                 dps_ledger_moved,
                 dps_ledger_left,
                 .skips_rest = true },
};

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
    DPS_EACH (finding, &analyzer->findings->list) {
        if (finding->severity == DPS_LOSS)
            return;
    }
    remark_on_rejects(analyzer,
                      dps_ledger_entries(analyzer, &dps_uncounted_analysis, &watches[REJECTS]));
    remark_on_misaddressed(analyzer,
                           dps_ledger_entries(analyzer, &dps_uncounted_analysis, &watches[PLACES]));
}

const struct dps_analysis_class dps_uncounted_analysis = DPS_LEDGER_CLASS(watches, .judge = judge);
