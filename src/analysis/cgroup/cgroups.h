/* Cgroups that their CPU limit throttles, as a limit and as the cause of a reader's losses. */
#pragma once

#include "analysis/losses/case.h"

/* If 'cgroup' or one above it was throttled for much of the time 'when', this puts that into the
 * case as the cause of the next report: into 'why', 'whose', 'evidence' and 'advice'.  The cgroup
 * then gets no finding of its own. */
bool dps_cgroup_blame(struct dps_loss_case *loss, const char *cgroup,
                      struct dps_interval_sums when);
