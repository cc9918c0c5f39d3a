#include "cli/flows/run.h"

int cli_flows_explain(struct cli_flows_run *run, struct dps_output *out, struct dps_error *err)
{
    return dps_reject(err, -ENOSYS, "explain is not written yet");
}
