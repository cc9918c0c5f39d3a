/* Reads the match of an OpenFlow flow into terms. */
#pragma once

#include "ovs/flow/flow.h"
#include "ovs/flow/model/field.h"
#include "ovs/flow/parse/pair.h"

/* Conditions that no term can hold, such as a value that is blanked out, make the match partial.
 * Those on known fields also go to 'leftovers', a line each, unless that is NULL. */
void dps_match_read(struct dps_match *match, const struct dps_flow *flow,
                    const struct dps_port_reader *ports, struct dps_buf *leftovers);

/* Adds one condition.  'name' is that of its key, or NULL for a part of a field or an unknown key.
 * False if it is not understood. */
bool dps_match_add(struct dps_match *match, const struct dps_kv *pair,
                   const struct dps_keyword *name, const struct dps_port_reader *ports);
