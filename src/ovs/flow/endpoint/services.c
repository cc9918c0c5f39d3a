#include "ovs/flow/endpoint/services.h"

static bool is_address(struct dps_slice text, const struct dps_address *address)
{
    struct dps_address read;
    return dps_read_address(text, &read) && dps_address_equal(&read, address);
}

static const struct dps_ovsdb_row *better_nat(const struct dps_ovsdb_row *best,
                                              const struct dps_ovsdb_row *nat,
                                              const struct dps_address *address)
{
    return is_address(dps_slice_of(dps_ovsdb_text(nat, "external_ip")), address) &&
                   (!best || !strcmp(dps_ovsdb_text(nat, "type"), "dnat_and_snat"))
               ? nat
               : best;
}

const struct dps_ovsdb_row *dps_find_nat(const struct dps_ovn *ovn,
                                         const struct dps_ovsdb_row *router,
                                         const struct dps_address *address)
{
    const struct dps_ovsdb_row *best = NULL;
    if (ovn && router) {
        const char *uuid = dps_ovsdb_lookup(router, "external_ids", "logical-router")
                               ?: dps_ovsdb_text(router, "nb_uuid");
        DPS_EACH_ATOM (nat,
                       dps_ovsdb_get(dps_ovsdb_row(&ovn->north, "Logical_Router", uuid), "nat"))
            best = better_nat(best, dps_ovsdb_row(&ovn->north, "NAT", nat->text), address);
    } else if (ovn) {
        DPS_EACH_ROW (nat, &ovn->north, "NAT")
            best = better_nat(best, nat, address);
    }
    return best;
}

static uint64_t mac_of(struct dps_slice text)
{
    uint64_t mac;
    return dps_read_plain_mac(text, &mac) ? mac : 0;
}

uint64_t dps_nat_mac(const struct dps_ovn *ovn, const struct dps_known_port *port,
                     const struct dps_address *address)
{
    const struct dps_ovsdb_row *nat = dps_find_nat(ovn, port->router_port->datapath, address);
    if (nat)
        return mac_of(dps_slice_of(dps_ovsdb_text(nat, "external_mac"))) ?: port->router_port->mac;

    /* The Southbound database has those that are announced, as "MAC IP... CONDITION". */
    DPS_EACH_ATOM (list, dps_ovsdb_get(port->binding, "nat_addresses")) {
        struct dps_slice rest = dps_slice_of(list->text), mac = dps_slice_cut(&rest, ' ');
        while (rest.len) {
            if (is_address(dps_slice_cut(&rest, ' '), address))
                return mac_of(mac);
        }
    }
    return 0;
}

static uint64_t find_neighbour(const struct dps_port_directory *directory, const char *table,
                               const struct dps_ovsdb_row *datapath,
                               const struct dps_address *address)
{
    DPS_EACH_ROW (row, &directory->ovn->south, table) {
        if (!is_address(dps_slice_of(dps_ovsdb_text(row, "ip")), address))
            continue;
        const struct dps_known_port *own =
            dps_find_logical_port(directory, dps_ovsdb_text(row, "logical_port"));
        if (own && own->peer && own->peer->datapath == datapath)
            return mac_of(dps_slice_of(dps_ovsdb_text(row, "mac")));
    }
    return 0;
}

uint64_t dps_neighbour_mac(const struct dps_port_directory *directory,
                           const struct dps_ovsdb_row *datapath, const struct dps_address *address)
{
    if (!datapath)
        return 0;
    return find_neighbour(directory, "Static_MAC_Binding", datapath, address)
               ?: find_neighbour(directory, "MAC_Binding", datapath, address);
}
