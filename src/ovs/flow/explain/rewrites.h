/* Compares the headers that a datapath flow and the rules give a packet. */
#pragma once

#include "ovs/flow/explain/effects.h"

/* 'step' is the output or ct of the rules that 'effect' stands for, and the flow's own steps before
 * it start at 'first'.  Appends how the packet differs there, or nothing. */
void dps_put_other_rewrites(struct dps_buf *out, const struct dps_switch *model,
                            const struct dps_effect *effect, const struct dps_step *step,
                            const struct dps_step *first);
