#include "ovs/db/ovn_load.h"

#include "base/parallel.h"
#include "base/paths.h"
#include "ovs/db/ovn_acls.h"
#include "render/units.h"

#define DEFAULT_NORTH "unix:ovnnb_db.sock"

bool dps_ovn_is_named(const struct dps_ovn_places *places)
{
    return places->south || places->north || dps_getenv_or("OVN_SB_DB", NULL);
}

static void add_notice(void *notices, const char *message)
{
    dps_names_add(notices, message);
}

/* The loading of one database.  If there is a 'text', then 'place' only names it. */
struct db_load {
    struct dps_ovsdb *db;
    const char *place;
    struct dps_slice text;

    bool is_done;
    int rc;
    struct dps_error err;
};

static void run_load(void *loads, size_t index)
{
    struct db_load *load = (struct db_load *)loads + index;
    load->rc = load->text.at ? dps_ovsdb_read_text(load->db, load->text, &load->err)
                             : dps_ovsdb_load(load->db, load->place, &load->err);
    if (load->rc && load->text.at) {
        dps_error_prefix(&load->err, load->place);
        dps_error_prefix(&load->err, load->db->name);
    }
    load->is_done = true;
}

static int finish_load(struct db_load *load, dps_names *notices, struct dps_error *err)
{
    const struct dps_ovsdb *db = load->db;
    if (!load->is_done)
        run_load(load, 0);
    if (load->rc) {
        *err = load->err;
        return load->rc;
    }
    if (db->cut_short)
        dps_warnf(add_notice, notices, "warning: %s ends within a record, which is left out",
                  load->place);
    if (db->n_altered)
        dps_warnf(
            add_notice, notices,
            "warning: %s is damaged or edited: the checksum of record %zu is wrong (%s in all)",
            load->place, db->first_altered, dps_human_exact(db->n_altered).text);
    return 0;
}

int dps_ovsdb_load_noting(struct dps_ovsdb *db, const char *place, dps_names *notices,
                          struct dps_error *err)
{
    return finish_load(&(struct db_load){ db, place }, notices, err);
}

/* A failure is only a notice: nobody has asked for this server, and most hosts that reach a
 * Southbound have no Northbound. */
static bool try_default_north(struct dps_ovsdb *north, dps_names *notices)
{
    struct dps_error err;
    if (!dps_ovsdb_load(north, DEFAULT_NORTH, &err))
        return true;
    dps_names_add(notices, err.text);
    dps_ovsdb_free(north);
    return false;
}

static bool is_offline(const char *place, struct dps_slice text)
{
    return place && (text.at || !dps_ovsdb_is_remote(place));
}

/* A file may come from anywhere, so this host's servers do not stand in for its other half. */
int dps_ovn_load(struct dps_ovn *ovn, const struct dps_ovn_places *places, dps_names *notices,
                 struct dps_error *err)
{
    dps_ovn_init(ovn, &places->keys);
    if (!places->south && is_offline(places->north, places->north_text))
        return dps_reject(err, -EINVAL, "cookies are in the Southbound database: add --ovnsb-db");
    const char *south = places->south ?: dps_getenv_or("OVN_SB_DB", NULL);
    bool is_file = is_offline(south, places->south_text);
    const char *north = places->north;
    if (!north && !(is_file && places->south))
        north = dps_getenv_or("OVN_NB_DB", NULL);
    struct db_load loads[] = {
        { &ovn->south, south ?: DPS_OVN_DEFAULT_SOUTH, places->south_text },
        { &ovn->north, north ?: DEFAULT_NORTH, places->north_text },
    };
    /* Servers are asked in turn, so that a failure of the first is told without a further wait. */
    if (is_file && is_offline(north, places->north_text))
        dps_parallel(DPS_COUNT(loads), run_load, loads);
    int rc = finish_load(&loads[0], notices, err);
    if (rc)
        return rc;
    if (north || !south)
        rc = finish_load(&loads[1], notices, err);
    else if (is_file || !try_default_north(&ovn->north, notices))
        dps_names_add(notices,
                      "without --ovnnb-db, ACLs and other Northbound records are not shown");
    return rc ?: dps_ovn_index_all(ovn, err) ?: dps_ovn_index_twin_acls(ovn, err);
}
