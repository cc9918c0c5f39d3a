#include "analysis/cgroup/cgroups.h"

bool dps_cgroup_blame(struct dps_loss_case *loss, const char *cgroup, struct dps_interval_sums when)
{
    return false;
}

const struct dps_analysis_class dps_cgroups_analysis = { 0 };
