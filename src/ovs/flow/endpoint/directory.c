#include "ovs/flow/endpoint/directory.h"

#include "ovs/flow/parse/pair.h"

struct dps_known_port *dps_find_logical_port(const struct dps_port_directory *directory,
                                             const char *name)
{
    const size_t *index = dps_map_find(&directory->by_logical_name, dps_slice_of(name));
    return index ? &directory->ports.at[*index] : NULL;
}

static void add_addresses(struct dps_port_directory *directory, struct dps_known_port *port,
                          const char *list)
{
    directory->failed |= list && !dps_add_addresses(&port->addresses, list, &port->mac);
}

static void add_column(struct dps_port_directory *directory, struct dps_known_port *port,
                       const struct dps_ovsdb_row *row, const char *column)
{
    DPS_EACH_ATOM (list, dps_ovsdb_get(row, column))
        add_addresses(directory, port, list->text);
}

/* 'list' may have the lengths of the prefixes, which OVN's own addresses lack. */
static void add_prefixes(struct dps_port_directory *directory, struct dps_known_port *port,
                         const char *list)
{
    dps_addresses subnets = { 0 };
    directory->failed |= list && !dps_add_addresses(&subnets, list, &(uint64_t){ 0 });
    DPS_EACH (address, &port->addresses) {
        const struct dps_address *same =
            address->prefix ? NULL : dps_find_address(&subnets, address);
        address->prefix = same ? same->prefix : address->prefix;
    }
    dps_array_free(&subnets);
}

static void add_binding(struct dps_port_directory *directory, const struct dps_ovsdb_row *binding)
{
    const struct dps_ovsdb_row *datapath = dps_ovsdb_row(&directory->ovn->south, "Datapath_Binding",
                                                         dps_ovsdb_text(binding, "datapath"));
    struct dps_known_port port = {
        .name = dps_ovsdb_text(binding, "logical_port"),
        .type = dps_ovsdb_text(binding, "type"),
        .binding = binding,
        .datapath = datapath,
        .is_on_router = dps_ovsdb_lookup(datapath, "external_ids", "logical-router") ||
                        !strcmp(dps_ovsdb_text(datapath, "type"), "logical-router"),
    };
    /* Such a port only says where another one is served. */
    if (dps_port_has_type(&port, "chassisredirect"))
        return;
    directory->failed |=
        !dps_array_push(&directory->ports, port) ||
        !dps_map_add(&directory->by_logical_name, dps_slice_of(port.name), directory->ports.n - 1);
}

/* Port security may allow a whole subnet, which is no address of the port's. */
static void add_secured_addresses(struct dps_port_directory *directory, struct dps_known_port *port)
{
    add_column(directory, port, port->north ?: port->binding, "port_security");
    dps_array_keep(address, &port->addresses, !dps_is_subnet(address));
}

/* Only the Northbound database has what ovn-northd has assigned for the word "dynamic". */
static void read_addresses(struct dps_port_directory *directory, struct dps_known_port *port)
{
    add_column(directory, port, port->binding, "mac");
    add_column(directory, port, port->north, "dynamic_addresses");
    if (!port->addresses.n)
        add_secured_addresses(directory, port);
    add_prefixes(directory, port, dps_ovsdb_lookup(port->binding, "external_ids", "neutron:cidrs"));
}

static void add_logical_ports(struct dps_port_directory *directory)
{
    DPS_EACH_ROW (binding, &directory->ovn->south, "Port_Binding")
        add_binding(directory, binding);
    DPS_EACH_ROW (row, &directory->ovn->north, "Logical_Switch_Port") {
        struct dps_known_port *port = dps_find_logical_port(directory, dps_ovsdb_text(row, "name"));
        if (port)
            port->north = row;
    }
    DPS_EACH (port, &directory->ports)
        read_addresses(directory, port);
}

static struct dps_known_port *port_at(const struct dps_port_directory *directory,
                                      const struct dps_bridge *bridge, uint64_t number)
{
    uint64_t key[] = { (uintptr_t)bridge, number };
    const size_t *index = dps_map_find(&directory->by_number, DPS_BYTES_OF(key));
    return index ? &directory->ports.at[*index] : NULL;
}

static void note_number(struct dps_port_directory *directory, const struct dps_known_port *port,
                        const struct dps_bridge *bridge, uint64_t number)
{
    uint64_t key[] = { (uintptr_t)bridge, number };
    directory->failed |= !dps_map_add(&directory->by_number, DPS_BYTES_OF(key),
                                      (size_t)(port - directory->ports.at));
}

static bool read_in_port(struct dps_bridge *bridge, const struct dps_flow *flow, uint64_t *number)
{
    struct dps_slice text = dps_kv_find(dps_flow_match(flow), "in_port");
    return text.len && dps_read_port(&bridge->port_reader, text, number);
}

/* The other flows with a port's cookie in the first table are for tunnels. */
static bool matches_only_port_and_vlan(const struct dps_flow *flow)
{
    struct dps_slice rest = dps_flow_match(flow);
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);) {
        if (!dps_word_in(pair.key, "priority in_port dl_vlan vlan_tci vlan_vid"))
            return false;
    }
    return true;
}

/* The flow that takes a logical port's packets in has the cookie of its binding. */
static void take_entry_flow(struct dps_port_directory *directory, struct dps_bridge *bridge,
                            const struct dps_flow *flow)
{
    struct dps_ovn_records records = dps_ovn_find(directory->ovn, flow->cookie);
    DPS_EACH (record, &records) {
        struct dps_known_port *port =
            dps_find_logical_port(directory, dps_ovn_text(record, "logical_port"));
        uint64_t number;
        if (!port || port->binding != record->row || !matches_only_port_and_vlan(flow) ||
            !read_in_port(bridge, flow, &number))
            continue;
        port->bridge = bridge;
        port->number = number;
        port->has_entry_flow = true;
        if (!*dps_ovn_text(record, "parent_port"))
            note_number(directory, port, bridge, number);
    }
}

/* Of several interfaces that claim a logical port, only the one that OVN's flows use has it. */
static struct dps_known_port *find_owner(const struct dps_port_directory *directory,
                                         const struct dps_bridge *bridge,
                                         const struct dps_bridge_port *interface)
{
    struct dps_known_port *port = port_at(directory, bridge, interface->number);
    if (port || !interface->logical_port)
        return port;
    port = dps_find_logical_port(directory, interface->logical_port);
    bool is_free = port && !port->interface &&
                   (!port->bridge || dps_bridge_guesses_port(bridge, interface->number));
    return is_free ? port : NULL;
}

static void add_interface(struct dps_port_directory *directory, struct dps_bridge *bridge,
                          const struct dps_bridge_port *interface)
{
    struct dps_known_port *port = find_owner(directory, bridge, interface);
    if (!port &&
        dps_array_push(&directory->ports, (struct dps_known_port){ interface->name, .type = "" }))
        port = &directory->ports.at[directory->ports.n - 1];
    directory->failed |= !port;
    if (!port)
        return;
    port->interface = interface;
    if (!port->bridge) {
        port->bridge = bridge;
        port->number = interface->number;
    }
    note_number(directory, port, bridge, interface->number);
    add_addresses(directory, port, interface->mac);
    if (!port->addresses.n)
        add_addresses(directory, port, interface->ip);
    add_prefixes(directory, port, interface->ip);
}

/* Against spoofing, Antrea and Neutron let a port send ARP only with its own addresses. */
static void take_arp_guard(struct dps_port_directory *directory, struct dps_bridge *bridge,
                           const struct dps_flow *flow)
{
    struct dps_slice match = dps_flow_match(flow);
    struct dps_address address;
    uint64_t number, mac = 0;
    if (!dps_slice_find(match, "arp_spa=") || dps_slice_is(dps_flow_actions(flow), "drop") ||
        !dps_read_address(dps_kv_find(match, "arp_spa"), &address) || address.prefix ||
        !address.low || !read_in_port(bridge, flow, &number))
        return;
    struct dps_known_port *port = port_at(directory, bridge, number);
    if (!port || (port->addresses.n && !port->is_told_by_flows))
        return;
    if (dps_read_plain_mac(dps_kv_find(match, "arp_sha"), &mac) ||
        dps_read_plain_mac(dps_kv_find(match, "dl_src"), &mac))
        port->mac = port->mac ?: mac;
    address.mac = mac ?: port->mac;
    port->is_told_by_flows = true;
    directory->failed |= !dps_array_push(&port->addresses, address);
}

static void add_bridge(struct dps_port_directory *directory, struct dps_bridge *bridge)
{
    /* Decoding the first table also makes the ports known that only its flows name. */
    const struct dps_switch_table *first = dps_bridge_table(bridge, bridge->entry);
    size_t n_bound = directory->by_number.n;
    for (size_t i = 0; directory->ovn && first && i < first->flows.n; i++)
        take_entry_flow(directory, bridge, first->flows.at[i]);
    bool is_ovn = directory->by_number.n > n_bound;
    DPS_EACH (interface, &bridge->ports_by_number)
        add_interface(directory, bridge, *interface);
    for (size_t i = 0; !is_ovn && i < bridge->dump->flows.n; i++)
        take_arp_guard(directory, bridge, &bridge->dump->flows.at[i]);
}

/* Entries no longer move. */
static void link_peers(struct dps_port_directory *directory)
{
    DPS_EACH (port, &directory->ports) {
        const char *name = dps_ovsdb_lookup(port->binding, "options", "peer");
        const struct dps_known_port *peer = name ? dps_find_logical_port(directory, name) : NULL;
        port->peer = peer;
        if (peer && peer->is_on_router && !port->is_on_router)
            port->router_port = peer;
    }
}

int dps_port_directory_make(struct dps_port_directory *directory, struct dps_switch *model,
                            const struct dps_ovn *ovn, struct dps_error *err)
{
    *directory = (struct dps_port_directory){ ovn, .by_logical_name.keys.borrows = true };
    if (ovn)
        add_logical_ports(directory);
    DPS_EACH (bridge, &model->bridges)
        add_bridge(directory, bridge);
    link_peers(directory);
    return directory->failed || dps_switch_failed(model) ? dps_no_memory(err) : 0;
}

void dps_port_directory_free(struct dps_port_directory *directory)
{
    DPS_EACH (port, &directory->ports)
        dps_array_free(&port->addresses);
    dps_array_free(&directory->ports);
    dps_map_free(&directory->by_logical_name);
    dps_map_free(&directory->by_number);
}
