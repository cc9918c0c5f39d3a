#include "source/common/workload.h"

bool dps_workload_of_process(pid_t pid, struct dps_workload *workload)
{
    *workload = (struct dps_workload){ 0 };
    return false;
}
