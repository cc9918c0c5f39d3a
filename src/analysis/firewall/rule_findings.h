/* The words of the findings on netfilter's rules.  Each function reports what has been claimed of
 * the case. */
#pragma once

#include "analysis/firewall/suspects.h"

/* How the packets were traced to one rule. */
enum dps_rule_proof {
    DPS_PROOF_ONLY_FIT, /* No other rule can have dropped them. */
    DPS_PROOF_COUNTER,  /* Others fit too, but the counters leave only this one. */
    DPS_PROOF_SHARE,    /* Its counter has their number, but not which flows they were of. */
    DPS_PROOF_PROBABLE, /* It is the only one that is known to fit. */
};

void dps_report_rule(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                     const struct dps_suspect *suspect, enum dps_rule_proof proof,
                     const struct dps_lost_flow *example);

void dps_report_suspects(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                         const struct dps_suspects *suspects);

/* For flows like 'example', which no rule fits. */
void dps_report_hook(struct dps_loss_case *loss, const struct dps_ruleset *ruleset,
                     const struct dps_lost_flow *example);
