#include "ovs/flow/bridge/connections.h"

#define ARROW "<->"

bool dps_connections_find(struct dps_connections *connections,
                          const struct dps_boundaries *boundaries)
{
    *connections = (struct dps_connections){ .names.borrows = true };
    DPS_EACH (boundary, &boundaries->list) {
        const char *arrow = dps_slice_find(boundary->name, ARROW);
        if (boundary->type != DPS_AT_CONNECTION || !arrow)
            continue;
        struct dps_slice bridge = dps_slice_span(boundary->name.at, arrow);
        uint32_t id = dps_intern(&connections->names,
                                 dps_slice_skip(boundary->name, bridge.len + strlen(ARROW)));
        if (id >= connections->bridges.n) {
            if (id == DPS_NO_ID || !dps_array_push(&connections->bridges, bridge))
                return false;
        } else if (!dps_slice_equal(connections->bridges.at[id], bridge)) {
            connections->bridges.at[id].len = 0;
        }
    }
    return true;
}

void dps_connections_free(struct dps_connections *connections)
{
    dps_intern_free(&connections->names);
    dps_array_free(&connections->bridges);
}

struct dps_location dps_connections_locate(const struct dps_connections *connections,
                                           struct dps_slice name)
{
    struct dps_location location = { 0 };
    uint32_t id = dps_intern_find(&connections->names, name);
    const char *arrow = dps_slice_find(name, ARROW);
    if (arrow)
        location.bridge = dps_slice_span(name.at, arrow);
    else if (dps_slice_ends(name, ".mgmt"))
        dps_location_set_target(&location, name);
    else if (id < connections->bridges.n)
        location.bridge = connections->bridges.at[id];
    return location;
}
