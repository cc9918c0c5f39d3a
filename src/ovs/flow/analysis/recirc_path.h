/* Follows a dropped packet back through its earlier passes in the datapath, by the busiest flows
 * that it can have matched. */
#pragma once

#include "ovs/flow/analysis/drops.h"

/* Calls dps_drops_add(), and for a datapath also fills the paths of the new causes. */
int dps_drops_add_with_paths(struct dps_drops *drops, const struct dps_drop_context *context,
                             struct dps_error *err);
