/* Walks a dropped flow through a ruleset, to find the rules that can have dropped it.  A rule is
 * ruled out if the flow does not fit it, if its counter stood still, or if an earlier rule is sure
 * to have decided. */
#pragma once

#include "analysis/firewall/ruleset.h"
#include "analysis/losses/case.h"

struct dps_suspect {
    struct dps_known_rule *rule;
    const struct dps_base_chain *base; /* From which the flow came to it. */
    enum dps_fit fit;
};

struct dps_suspects {
    DPS_ARRAY(struct dps_suspect) list; /* In the order in which the flow meets them. */
    size_t n_more;                      /* That the list had no room for. */

    /* Rules that the flow may have met were left out, or it has fitted none where it should. */
    bool is_open;
    bool is_doomed; /* Some chain drops it whatever the matches say that cannot be decided. */
};

/* The caller frees the list. */
struct dps_suspects dps_suspects_find(struct dps_ruleset *ruleset,
                                      const struct dps_lost_flow *flow);

/* Whether the flow can have been dropped in this chain's hook, to judge by where it was. */
bool dps_flow_meets_chain(const struct dps_lost_flow *flow, const struct dps_base_chain *base);

/* Whether the rule's counter has seen all the time in which the flow was dropped. */
bool dps_rule_has_watched(const struct dps_ruleset *ruleset, const struct dps_known_rule *rule,
                          const struct dps_lost_flow *flow);

/* Whether the kernel dropped it at a queue to user space, or for the verdict from there. */
bool dps_flow_was_queued(const struct dps_lost_flow *flow);

/* Older kernels free what a bridge's prerouting hook drops in the same place, and as silently, as
 * what a port that does not forward receives. */
bool dps_flow_fell_at_bridge_port(const struct dps_lost_flow *flow);
