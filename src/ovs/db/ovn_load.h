/* Finds OVN's two databases from what the user has named, and loads them. */
#pragma once

#include "base/names.h"
#include "ovs/db/ovn.h"

#define DPS_OVN_DEFAULT_SOUTH "unix:ovnsb_db.sock"

/* Files or remotes.  NULL stands for the environment's, or else for this host's server. */
struct dps_ovn_places {
    const char *south, *north;
    struct dps_ovsdb_keys keys;

    /* A database that is in memory already, as a bundle's is.  Its place then only names it. */
    struct dps_slice south_text, north_text;
};

/* Whether there is more to go by than this host's servers. */
bool dps_ovn_is_named(const struct dps_ovn_places *places);

/* Adds warnings for the user to 'notices'.  Call dps_ovn_free() even after a failure. */
int dps_ovn_load(struct dps_ovn *ovn, const struct dps_ovn_places *places, dps_names *notices,
                 struct dps_error *err);

/* dps_ovsdb_load(), with a notice of each flaw that a file has. */
int dps_ovsdb_load_noting(struct dps_ovsdb *db, const char *place, dps_names *notices,
                          struct dps_error *err);
