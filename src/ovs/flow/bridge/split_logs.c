/* Tells which bridge a message in a log was for, by its OpenFlow connection. */
#include "ovs/flow/bridge/splitter.h"

#define ARROW "<->"

void dps_splitter_find_connections(struct dps_splitter *splitter)
{
    DPS_EACH (boundary, &splitter->input->boundaries) {
        struct dps_slice name = boundary->name, bridge = dps_slice_cut_at(&name, ARROW);
        if (boundary->type != DPS_AT_CONNECTION || bridge.len == boundary->name.len)
            continue;
        struct dps_slice *known = dps_map_add(&splitter->connections, name, bridge);
        splitter->failed |= !known;
        if (known && !dps_slice_equal(*known, bridge))
            known->len = 0;
    }
}

void dps_splitter_take_message(struct dps_splitter *splitter, const struct dps_boundary *boundary)
{
    /* The connection is "br0<->unix#4", "unix:PATH/br0.mgmt" or "unix#4". */
    struct dps_slice name = boundary->name;
    const struct dps_slice *known = dps_map_find(&splitter->connections, name);
    struct dps_shell_call call = { DPS_CALL_ADD };
    if (dps_slice_find(name, ARROW))
        call.location.bridge = dps_slice_cut_at(&name, ARROW);
    else if (dps_slice_ends(name, ".mgmt"))
        dps_location_set_target(&call.location, name);
    else if (known)
        call.location.bridge = *known;

    /* A verbose ovs-ofctl logs its messages among the flows that it dumps, and those stay in their
     * section. */
    const struct dps_flow *flow = dps_splitter_next_flow(splitter);
    const struct dps_input_section *section = dps_splitter_section(splitter);
    bool is_same = section && section->type == DPS_CALL_ADD &&
                   dps_slice_equal(section->location.bridge, call.location.bridge);
    if (flow && !flow->dumped && !is_same)
        dps_splitter_start(splitter, call, boundary->line);
}
