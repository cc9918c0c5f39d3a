/* Finds the ports behind OVN's drops by port security.  One flow drops for a whole switch, after a
 * subroutine has checked the packet against the addresses of its port. */
#include "ovs/flow/drop/survey.h"

/* Port security is the first thing in the ingress pipeline, and the last in the egress pipeline,
 * which no release starts before this table. */
#define FIRST_EGRESS_TABLE 40

static int compare_violations(const void *left, const void *right)
{
    const struct dps_port_violation *a = left, *b = right;
    return DPS_COMPARE(a->dropped_by, b->dropped_by) ?: DPS_COMPARE(b->packets, a->packets) ?: DPS_COMPARE(a->port, b->port);
}

/* A port has one flow for its addresses, and others for ARP and neighbour discovery. */
static void add_violation(struct dps_drop_survey *survey, struct dps_intern *ports,
                          const struct dps_flow *flow, struct dps_port_violation fresh)
{
    struct dps_drop_list *list = survey->list;
    uint64_t key[] = { fresh.datapath, fresh.port, fresh.is_egress };
    uint32_t id = dps_intern(ports, DPS_BYTES_OF(key));
    if (id >= list->violations.n &&
        (id != list->violations.n || !dps_array_push(&list->violations, fresh))) {
        survey->failed = true;
        return;
    }
    struct dps_port_violation *violation = &list->violations.at[id];
    violation->packets = dps_add_saturating(violation->packets, flow->packets);
    violation->bytes = dps_add_saturating(violation->bytes, flow->bytes);
}

void dps_survey_port_security(struct dps_drop_survey *survey)
{
    struct dps_intern places = { 0 }; /* Datapath and direction. */
    dps_flow_list droppers = { 0 };   /* By those. */
    struct dps_intern ports = { 0 };
    DPS_EACH (drop, &survey->list->all) {
        if (drop->kind != DPS_BY_PORT_SECURITY || !drop->packets)
            continue;
        uint64_t place[] = { dps_ovn_match_read(drop->flow).datapath,
                             drop->flow->table >= FIRST_EGRESS_TABLE };
        uint32_t id = dps_intern(&places, DPS_BYTES_OF(place));
        survey->failed |=
            id == DPS_NO_ID || (id == droppers.n && !dps_array_push(&droppers, drop->flow));
    }
    DPS_EACH (suspect, &survey->violations) {
        struct dps_ovn_match match = dps_ovn_match_read(suspect->flow);
        uint64_t place[] = { match.datapath, !match.in_port };
        uint32_t id = dps_intern_find(&places, DPS_BYTES_OF(place));
        if (id >= droppers.n || !(match.in_port || match.out_port))
            continue;
        add_violation(survey, &ports, suspect->flow,
                      (struct dps_port_violation){ droppers.at[id], match.datapath,
                                                   match.in_port ?: match.out_port,
                                                   !match.in_port });
    }
    dps_array_sort(&survey->list->violations, compare_violations);
    dps_array_free(&droppers);
    dps_intern_free(&places);
    dps_intern_free(&ports);
}
