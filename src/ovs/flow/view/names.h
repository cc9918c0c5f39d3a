/* OVN's names in the views.  These do nothing in a view without databases. */
#pragma once

#include "ovs/flow/view/outline.h"

/* " (STAGE, STAGE)" */
void dps_paint_stages(struct dps_painter *painter, const struct dps_outline *outline,
                      uint32_t table);

/* A remark after the painter's flow: its stage, switch or router, and ports. */
void dps_paint_names(struct dps_painter *painter, const struct dps_outline *outline);

/* "OVN Info", and below it what ovn-detrace says of the owners of those flows. */
void dps_outline_add_owners(struct dps_outline *outline, uint8_t depth,
                            const struct dps_flow *const *flows, size_t n_flows);
