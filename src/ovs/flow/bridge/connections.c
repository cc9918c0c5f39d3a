#include "ovs/flow/bridge/connections.h"

#define ARROW "<->"

bool dps_connections_find(dps_connections *connections, const dps_boundaries *boundaries)
{
    DPS_EACH (boundary, boundaries) {
        struct dps_slice name = boundary->name;
        if (boundary->type != DPS_AT_CONNECTION || !dps_slice_eat_through(&name, ARROW))
            continue;
        struct dps_slice bridge = dps_slice_span(boundary->name.at, name.at - strlen(ARROW));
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
    const char *arrow = dps_slice_find(name, ARROW);
    if (arrow)
        location.bridge = dps_slice_span(name.at, arrow);
    else if (dps_slice_ends(name, ".mgmt"))
        dps_location_set_target(&location, name);
    else if (known)
        location.bridge = *known;
    return location;
}
