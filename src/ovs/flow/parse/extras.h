/* What a datapath adds to a flow after its actions:
 *
 *   , dp-extra-info:miniflow_bits(5,1), dp-offload-info:'match unsupported: ct_state=+new' */
#pragma once

#include "ovs/flow/parse/pair.h"

/* Takes the next one off 'rest', with the comma before it; false if there is none.  The label
 * "dp-extra-info:" and a message's quotes are no part of its key or value.  One that is cut short
 * is 'broken'. */
bool dps_extra_next(struct dps_slice *rest, struct dps_kv *extra);
