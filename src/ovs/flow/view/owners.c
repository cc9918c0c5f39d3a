#include "ovs/flow/view/view.h"

int dps_write_flow_owners(const struct dps_flow_view *view, struct dps_output *out,
                          struct dps_error *err)
{
    return dps_reject(err, -ENOSYS, "owners is not written yet");
}

int dps_write_flow_owners_json(const struct dps_flow_view *view, struct dps_output *out,
                               struct dps_error *err)
{
    return dps_write_flow_owners(view, out, err);
}
