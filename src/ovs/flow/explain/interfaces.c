#include "ovs/flow/explain/interfaces.h"

#include "ovs/flow/endpoint/directory.h"
#include "ovs/flow/parse/pair.h"
#include "render/units.h"

bool dps_list_interfaces(struct dps_intern *names, const struct dps_dump *dump)
{
    bool ok = true;
    DPS_EACH (flow, &dump->flows) {
        struct dps_slice rest = dps_flow_actions(flow);
        ok = ok && dps_intern(names, dps_kv_find(dps_flow_match(flow), "in_port")) != DPS_NO_ID;
        for (struct dps_kv action; dps_kv_next_datapath_action(&rest, &action);)
            ok = ok && (action.delimiter || dps_intern(names, action.text) != DPS_NO_ID);
    }
    return ok;
}

/* Nova calls an interface "tap" or "vhu", and the start of its port's UUID. */
static bool find_interface(const struct dps_intern *names, const char *port, struct dps_human *name)
{
    const struct dps_human usual[] = { dps_human_printf("%s", port),
                                       dps_human_printf("tap%.11s", port),
                                       dps_human_printf("vhu%.11s", port) };
    for (size_t i = 0; i < DPS_COUNT(usual); i++) {
        *name = usual[i];
        if (dps_intern_find(names, dps_slice_of(name->text)) != DPS_NO_ID)
            return !dps_slice_is_digits(dps_slice_of(name->text));
    }
    return false;
}

static bool add_port(const struct dps_known_port *known, struct dps_slice name)
{
    struct dps_bridge *bridge = known->bridge;
    struct dps_bridge_port *port = dps_arena_alloc(&bridge->decoder.arena, sizeof *port);
    if (!port)
        return false;
    *port =
        (struct dps_bridge_port){ dps_slices_join(&bridge->decoder.arena, &name, 1).at,
                                  (uint32_t)known->number, DPS_NO_ID, .logical_port = known->name };
    return port->name && dps_map_add(&bridge->ports_by_name, dps_slice_of(port->name), port) &&
           dps_map_add(&bridge->ports_by_number, DPS_BYTES_OF(port->number), port);
}

int dps_name_ports_by_ovn(struct dps_switch *model, const struct dps_intern *names,
                          const struct dps_ovn *ovn, struct dps_error *err)
{
    bool lacks_ports = false;
    DPS_EACH (bridge, &model->bridges)
        lacks_ports |= !bridge->dump->config.ports.n;
    if (!ovn || !lacks_ports)
        return 0;
    struct dps_port_directory directory;
    int rc = dps_port_directory_make(&directory, model, ovn, err);
    DPS_EACH (known, &directory.ports) {
        struct dps_human name;
        if (!rc && known->has_entry_flow && !known->interface &&
            !known->bridge->dump->config.ports.n &&
            !*dps_ovsdb_text(known->binding, "parent_port") &&
            find_interface(names, known->name, &name) && !add_port(known, dps_slice_of(name.text)))
            rc = dps_no_memory(err);
    }
    dps_port_directory_free(&directory);
    return rc;
}

bool dps_is_named_by_ovn(const struct dps_bridge *bridge, const struct dps_bridge_port *port)
{
    return port->logical_port && !bridge->dump->config.ports.n;
}
