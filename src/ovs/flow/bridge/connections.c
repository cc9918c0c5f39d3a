#include "ovs/flow/bridge/connections.h"

#define ARROW "<->"

bool dps_connections_find(dps_connections *connections, const dps_boundaries *boundaries)
{
    DPS_EACH (boundary, boundaries) {
        struct dps_slice name = boundary->name, bridge = dps_slice_cut_at(&name, ARROW);
        if (boundary->type != DPS_AT_CONNECTION || bridge.len == boundary->name.len)
            continue;
        struct dps_slice *known = dps_map_add(connections, name, bridge);
        if (!known)
            return false;
        known->len = dps_slice_equal(*known, bridge) ? known->len : 0;
    }
    return true;
}

struct dps_location dps_connections_locate(const dps_connections *connections,
                                           struct dps_slice name)
{
    struct dps_location location = { 0 };
    const struct dps_slice *known = dps_map_find(connections, name);
    if (dps_slice_find(name, ARROW))
        location.bridge = dps_slice_cut_at(&name, ARROW);
    else if (dps_slice_ends(name, ".mgmt"))
        dps_location_set_target(&location, name);
    else if (known)
        location.bridge = *known;
    return location;
}
