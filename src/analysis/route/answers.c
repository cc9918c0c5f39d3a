#include "analysis/route/answers.h"

#include "analysis/ledger.h"

const struct dps_watch dps_route_watches[] = {
    [DPS_WATCH_LOOKUPS] = DPS_LEDGER_WATCH("route.lookup_info"),
    [DPS_WATCH_MAIN_TABLES] = DPS_LEDGER_WATCH("route.main_table_info"),
    [DPS_WATCH_SEND_FAILURES] =
        DPS_LEDGER_WATCH("drop.ip_no_routes", "drop.ip_send_no_routes", "drop.ip6_send_no_routes"),
};

dps_route_answers dps_route_answers_of(const struct dps_loss_case *loss)
{
    dps_route_answers answers = { 0 };
    DPS_EACH (at, dps_ledger_entries(loss->analyzer, &dps_routes_analysis,
                                     &dps_route_watches[DPS_WATCH_LOOKUPS])) {
        const struct dps_ledger_entry *entry = *at;
        if (!loss->netns || !dps_ledger_is(entry, "netns", loss->netns))
            continue;
        struct dps_route_answer answer = {
            dps_ledger_label(entry, "source"),  dps_ledger_label(entry, "destination"),
            dps_ledger_label(entry, "port"),    dps_ledger_label(entry, "interface"),
            dps_ledger_label(entry, "verdict"), dps_ledger_label(entry, "route"),
            dps_ledger_label(entry, "table"),   dps_ledger_label(entry, "rule"),
            dps_ledger_label(entry, "gateway"), dps_ledger_label(entry, "out_interface"),
            dps_ledger_label(entry, "setting"),
        };
        loss->analyzer->findings->failed |= !dps_array_push(&answers, answer);
    }
    return answers;
}

/* Returns 0 if the answer is not about the address or the link that its verdict depends on. */
static int closeness(const struct dps_route_answer *answer, const struct dps_lost_flow *flow)
{
    bool is_to = !strcmp(answer->destination, flow->destination);
    bool is_from = !strcmp(answer->source, flow->source);
    bool is_at = !strcmp(answer->interface, flow->interface);
    bool applies = !strcmp(answer->verdict, "reverse_path") ? is_from && is_at
                   : !strcmp(answer->verdict, "forwarding_off")
                       ? is_at && !strchr(answer->source, ':') == !strchr(flow->source, ':')
                       : is_to;
    return applies ? 1 + is_to + is_from + is_at + !strcmp(answer->port, flow->destination_port)
                   : 0;
}

const struct dps_route_answer *dps_route_answer_for(const dps_route_answers *answers,
                                                    const struct dps_lost_flow *flow,
                                                    const char *verdicts)
{
    static const struct dps_route_answer none = { "", "", "", "", "", "", "", "", "", "", "" };
    const struct dps_route_answer *best = &none;
    int best_score = 0;
    DPS_EACH (answer, answers) {
        int score = closeness(answer, flow);
        if (score > best_score && dps_slice_index(dps_slice_of(answer->verdict), verdicts) >= 0) {
            best = answer;
            best_score = score;
        }
    }
    return best;
}
