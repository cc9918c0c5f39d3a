/* What the firewall's rules say of the flows that netfilter has dropped. */
#pragma once

#include "analysis/losses/case.h"

/* Whether it was a rule that dropped a flow, and not conntrack. */
enum dps_blame {
    DPS_BLAME_NONE, /* No rule can have. */
    DPS_BLAME_UNKNOWN,
    DPS_BLAME_LIKELY,  /* A rule drops it, if it gets that far. */
    DPS_BLAME_CERTAIN, /* The kernel's function says so. */
};

/* Sets an item of 'blames' for each flow.  'netns' may be NULL. */
void dps_firewall_blame(const struct dps_analyzer *analyzer, const char *netns,
                        const dps_lost_flows *flows, enum dps_blame *blames);
