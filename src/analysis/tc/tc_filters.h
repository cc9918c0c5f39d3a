/* What the analysis of tc's filters can tell that of qdiscs. */
#pragma once

#include "analysis/ledger.h"
#include "analysis/tc/culprits.h"

/* Whether a row of the qdisc source has no queue, so that its drops are the verdicts of filters. */
static inline bool dps_tc_is_hook_qdisc(const struct dps_ledger_entry *qdisc)
{
    return dps_ledger_is(qdisc, "kind", "ingress") || dps_ledger_is(qdisc, "kind", "clsact");
}

/* A qdisc counts what its filters drop as its own.  This adds those filters to the culprits, and
 * returns their drops. */
double dps_tc_accuse_filters_of(struct dps_loss_case *loss, const struct dps_ledger_entry *qdisc,
                                dps_tc_culprits *culprits);

/* Gives a culprit the matches of the filters that send packets to its class. */
void dps_tc_find_matches(const struct dps_loss_case *loss, const char *interface, const char *class,
                         struct dps_tc_culprit *culprit);
