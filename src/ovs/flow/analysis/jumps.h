/* Where an OpenFlow flow goes on. */
#pragma once

#include "ovs/flow/parse/value.h"

/* The name or number of the table that a resubmit, goto_table or ct goes to; else empty. */
static inline struct dps_slice dps_jump_table(const struct dps_value *action)
{
    enum dps_flow_role role = dps_value_role(action);
    const struct dps_value *table = role == DPS_FLOW_ROLE_GOTO ? action : NULL;
    if (role == DPS_FLOW_ROLE_RESUBMIT || role == DPS_FLOW_ROLE_CT)
        table = dps_value_member(action, "table");
    return table ? table->text : DPS_SLICE("");
}
