/* Puts the dropped packets of each cause into words: a finding, a hint or a remark. */
#pragma once

#include "analysis/losses/state.h"

/* Call it after dps_losses_reconcile(). */
void dps_losses_add_findings(struct dps_losses *losses);
