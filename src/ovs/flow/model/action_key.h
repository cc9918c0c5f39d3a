/* A key for one action, by which actions are compared. */
#pragma once

#include "ovs/flow/model/action.h"

/* Appends bytes that are the same for all spellings of an action, apart from the actions that are
 * nested in it.  A goto_table equals a resubmit, as which OpenFlow 1.0 shows it.  'ports' is the
 * reader that the action was decoded with. */
void dps_put_action_key(struct dps_buf *key, const struct dps_action *action,
                        const struct dps_port_reader *ports);
