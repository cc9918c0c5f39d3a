/* Makes the command "dpscope follow 'FILTER'" that ends a finding about lost packets. */
#pragma once

#include "analysis/losses/flows.h"

/* Gives the next finding of 'out' the command for 'flows', or none if they tell too little.
 *
 * The filter matches every one of the flows, also after its client has taken another port.  It
 * matches no others, unless they are too many to list.  Labels may come from a recording, so none
 * is copied: what parses as an address, a port or a protocol is printed anew, and the rest is
 * unknown. */
void dps_findings_follow(struct dps_findings *out, const dps_lost_flows *flows);

/* Whether the flow has an address or a port, or a protocol that is rare enough to go by. */
bool dps_flow_can_be_followed(const struct dps_lost_flow *flow);
