/* Lists the ports that an input tells of, with their addresses.  A logical port of OVN and the
 * interface that is bound to it are one entry. */
#pragma once

#include "ovs/db/ovn.h"
#include "ovs/flow/endpoint/address.h"
#include "ovs/flow/model/switch.h"

struct dps_known_port {
    const char *name; /* The logical port's, or else the interface's. */
    dps_addresses addresses;
    uint64_t mac;          /* Its first, or 0. */
    bool is_told_by_flows; /* Its addresses are those that the flows let it claim in ARP. */

    /* Only for a logical port.  'type' is "" for a VIF, and for what is no logical port. */
    const char *type;
    const struct dps_ovsdb_row *binding, *north, *datapath;
    bool is_on_router;
    const struct dps_known_port *peer;
    const struct dps_known_port *router_port; /* The peer, in a switch's port to a router. */

    /* Where its packets enter this host's switch.  'bridge' is NULL if they do not. */
    struct dps_bridge *bridge;
    uint64_t number;
    bool has_entry_flow;                     /* ovn-controller takes them in there. */
    const struct dps_bridge_port *interface; /* May be NULL even so. */
};

struct dps_port_directory {
    const struct dps_ovn *ovn; /* May be NULL. */
    DPS_ARRAY(struct dps_known_port) ports;
    DPS_MAP(size_t) by_logical_name, by_number;
    bool failed;
};

/* Call dps_port_directory_free() even after a failure. */
int dps_port_directory_make(struct dps_port_directory *directory, struct dps_switch *model,
                            const struct dps_ovn *ovn, struct dps_error *err);
void dps_port_directory_free(struct dps_port_directory *directory);

/* NULL if there is none of that name. */
struct dps_known_port *dps_find_logical_port(const struct dps_port_directory *directory,
                                             const char *name);

static inline bool dps_port_has_type(const struct dps_known_port *port, const char *types)
{
    return dps_word_in(dps_slice_of(port->type), types);
}

/* Whether it joins its switch to a physical network. */
static inline bool dps_port_leads_outside(const struct dps_known_port *port)
{
    return dps_port_has_type(port, "localnet l2gateway");
}

/* The name of a switch or a router. */
static inline const char *dps_datapath_name(const struct dps_ovsdb_row *datapath)
{
    return dps_ovsdb_lookup(datapath, "external_ids", "name") ?: "its network";
}
