/* Tells what each of OVN's flows that end their packets is for. */
#pragma once

#include "ovs/db/ovn.h"
#include "ovs/flow/drop/drop_list.h"
#include "ovs/flow/drop/outcome.h"
#include "ovs/flow/drop/ovn_flows.h"

/* ovn-controller's tables for output come after those of the ingress pipeline. */
#define DPS_OVN_FIRST_OUTPUT_TABLE 32

/* Port security is the first thing in the ingress pipeline, and the last in the egress pipeline,
 * which no release starts before this table. */
#define DPS_OVN_FIRST_EGRESS_TABLE 40

/* The first tells a drop's kind from the flow alone, and the second corrects it from the databases.
 */
enum dps_drop_kind dps_ovn_drop_kind(const struct dps_flow *flow, const struct dps_outcome *outcome,
                                     const struct dps_ovn_match *match);
void dps_ovn_refine_drop(const struct dps_ovn *ovn, struct dps_drop *drop);

/* The kind of drop by a flow of an ACL stage.  'minds_connection' if it matches ct_state. */
enum dps_drop_kind dps_acl_kind(long long priority, bool minds_connection);

/* Whether it is the flow that carries out, for a whole switch, the verdict of an ACL that drops or
 * rejects. */
static inline bool dps_ovn_enforces_verdict(const struct dps_outcome *outcome,
                                            const struct dps_ovn_match *match)
{
    return outcome->ovn_marks & DPS_OVN_CLEARS_VERDICT &&
           (outcome->ovn_marks & DPS_OVN_REJECTS ? match->has_reject_verdict
                                                 : match->has_drop_verdict);
}
