/* The keys of a flow that Open vSwitch would not have written so.  The parser only marks such a
 * flow with 'has_odd_keys', so that all others cost nothing. */
#pragma once

#include "ovs/flow/parse/dissect.h"

/* Rewrites "Table=" as "table=" in the flow's text, which must be writable, so that no later code
 * has to think of case. */
void dps_canonicalize_keys(const struct dps_flow *flow, struct dps_dissector *dissector);

/* Whether 'part' is something that this field of a datapath match cannot have. */
static inline bool dps_is_unknown_part(const struct dps_value *field, const struct dps_value *part)
{
    return !part->key && field->key && field->type == DPS_OBJECT && !dps_is_kernel_key(part->name);
}

/* The counters of a flow are near it, and a line may have any number of flows. */
#define DPS_FARTHEST_COUNTER 1024

/* The key of a counter in 'text', which starts at a flow's actions; empty if there is none, or if
 * it belongs to the next flow. */
struct dps_slice dps_find_late_counter(enum dps_flow_kind kind, struct dps_slice text);
