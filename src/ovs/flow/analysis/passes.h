/* The datapath as a diagram: the input ports, a box for each pass with a row for each kind of flow,
 * and the outcomes.  A packet's first pass has recirc_id(0), and each recirc() starts another. */
#pragma once

#include "ovs/flow/analysis/diagram.h"
#include "ovs/flow/drop/words.h"

/* Draws the selected flows and those that lead to them.  Call dps_diagram_free() even after a
 * failure. */
int dps_passes_make(struct dps_diagram *diagram, const struct dps_drop_context *context,
                    struct dps_error *err);
