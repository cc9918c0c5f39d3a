/* What routing has said of the flows of a case: the rows of route.lookups. */
#pragma once

#include "analysis/losses/case.h"

/* The labels of a row, which docs/routes.md describes. */
struct dps_route_answer {
    const char *source, *destination, *port, *interface;
    const char *verdict, *route, *table, *rule, *gateway, *out_interface, *setting;
};

typedef DPS_ARRAY(struct dps_route_answer) dps_route_answers;

/* The ledger of dps_routes_analysis. */
enum {
    DPS_WATCH_LOOKUPS,
    DPS_WATCH_MAIN_TABLES,
    DPS_WATCH_SEND_FAILURES,
    DPS_N_ROUTE_WATCHES
};

extern const struct dps_watch dps_route_watches[DPS_N_ROUTE_WATCHES];

/* Those of the case's namespace, oldest first.  The caller frees the array. */
dps_route_answers dps_route_answers_of(const struct dps_loss_case *loss);

/* The answer with one of the 'verdicts', which have blanks between them, that is closest to the
 * flow.  Only some flows are looked up, so it may be that of another port.  If there is none, all
 * of the result's texts are empty. */
const struct dps_route_answer *dps_route_answer_for(const dps_route_answers *answers,
                                                    const struct dps_lost_flow *flow,
                                                    const char *verdicts);

/* Adds a sentence to the evidence, on the routes that the namespace had of "ipv4" or "ipv6". */
void dps_route_put_main_table(struct dps_loss_case *loss, const char *family);
