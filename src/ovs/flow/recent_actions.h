/* A cache for loops over OpenFlow flows.  Most flows of a table differ only in their matches, so a
 * loop can often reuse what it has made of the same actions in a recent flow. */
#pragma once

#include "ovs/flow/flow.h"

#define DPS_RECENT_ACTIONS 256

/* All zeros is empty. */
struct dps_recent_actions {
    const struct dps_flow *flows[DPS_RECENT_ACTIONS];
};

/* The index in 'flows' that a flow with these actions would have. */
static inline size_t dps_recent_actions_index(const struct dps_flow *flow)
{
    return dps_flow_actions(flow).len % DPS_RECENT_ACTIONS;
}

/* Whether a recent flow had the same table and actions.  If not, 'flow' enters the cache. */
static inline bool dps_recent_actions_repeat(struct dps_recent_actions *recent,
                                             const struct dps_flow *flow)
{
    dps_flow_prefetch_ahead(flow);
    const struct dps_flow **known = &recent->flows[dps_recent_actions_index(flow)];
    if (*known && (*known)->table == flow->table &&
        dps_slice_equal(dps_flow_actions(*known), dps_flow_actions(flow)))
        return true;
    *known = flow;
    return false;
}
