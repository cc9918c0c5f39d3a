/* The interfaces in the switch's database, and those of OVN's integration bridge by their OpenFlow
 * ports. */
#pragma once

#include "base/map.h"
#include "ovs/db/db.h"

/* The strings live as long as the database, and are "" where it has none. */
struct dps_interface {
    const char *bridge, *name, *type, *link_state;
    const char *logical_port; /* May be NULL. */
    int64_t ofport;           /* -1 if it has none. */
    const struct dps_ovsdb_row *row, *port_row;
};

/* All zeros is empty. */
struct dps_interfaces {
    struct dps_ovsdb db;
    DPS_ARRAY(struct dps_interface) all;
    DPS_MAP(const struct dps_interface *) by_port;
};

/* Call dps_interfaces_init(), load 'db', and then call one of the next two. */
void dps_interfaces_init(struct dps_interfaces *interfaces, const struct dps_ovsdb_keys *keys);

/* Fills 'all', with the interfaces of every bridge. */
int dps_interfaces_list(struct dps_interfaces *interfaces, struct dps_error *err);

/* Also fills 'by_port', and fails if there is no integration bridge. */
int dps_interfaces_index(struct dps_interfaces *interfaces, struct dps_error *err);

void dps_interfaces_free(struct dps_interfaces *interfaces);

/* NULL if no interface has that OpenFlow port. */
const struct dps_interface *dps_interfaces_find(const struct dps_interfaces *interfaces,
                                                uint64_t port);

/* The string that "options", "external_ids" or "bfd_status" has for 'key', or NULL.  Antrea notes
 * its pods on the port, so the port's external_ids stand in for those of the interface. */
static inline const char *dps_interface_lookup(const struct dps_interface *interface,
                                               const char *column, const char *key)
{
    return dps_ovsdb_lookup(interface->row, column, key)
               ?: dps_ovsdb_lookup(interface->port_row, column, key);
}
