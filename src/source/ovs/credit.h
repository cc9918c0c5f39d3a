/* Open vSwitch credits its flows with the packets of the datapath about twice a second, in a round
 * of its revalidators.  Counts between two moments are exact only if a round has followed each. */
#pragma once

#include "base/buf.h"

/* Returns once the flows have been credited with every packet so far.  It only waits, and starts no
 * round.  If the switch takes too long, it adds a warning to 'events'.  Other failures are left
 * for the reading that follows to tell. */
void dps_ovs_await_credit(struct dps_buf *events);
