/* The interfaces of OVN's integration bridge, by their OpenFlow ports. */
#pragma once

#include "base/map.h"
#include "ovs/db/db.h"

struct dps_interface {
    const char *name;
    const char *logical_port; /* May be NULL. */
};

/* All zeros is empty. */
struct dps_interfaces {
    struct dps_ovsdb db;
    DPS_MAP(struct dps_interface) by_port;
};

/* Call dps_interfaces_init(), load 'db', and then call dps_interfaces_index(). */
void dps_interfaces_init(struct dps_interfaces *interfaces, const struct dps_ovsdb_keys *keys);
int dps_interfaces_index(struct dps_interfaces *interfaces, struct dps_error *err);
void dps_interfaces_free(struct dps_interfaces *interfaces);

/* NULL if no interface has that OpenFlow port. */
const struct dps_interface *dps_interfaces_find(const struct dps_interfaces *interfaces,
                                                uint64_t port);
