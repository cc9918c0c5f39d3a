/* A switch names an action after the version of OpenFlow that it is dumped in: load and mod_dl_src
 * in 1.0 are set_field in 1.5, and goto_table is a resubmit in 1.0.  This gives an action the name
 * that a filter asks for, so that the filter keeps the same flows of either dump. */
#pragma once

#include "ovs/flow/parse/dissect.h"

/* Whether another version of OpenFlow may have another name for an action. */
bool dps_action_has_equivalents(const struct dps_name *action);

/* Returns a list of the actions called 'wanted' that do what 'action' does, which may be empty.
 * 'action' has another name, and is of the dissector's flow. */
const struct dps_value *dps_convert_action(struct dps_dissector *dissector,
                                           const struct dps_value *action,
                                           const struct dps_name *wanted);
