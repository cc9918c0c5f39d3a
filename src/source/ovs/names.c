#include "source/ovs/names.h"

#include "source/options.h"

/* A snapshot keeps the database servers busy for a part of the time that it takes.  The rest that
 * it calls for may have come before it, up to a point. */
#define REST_FACTOR 50
#define MOST_SAVED_REST_NS (120 * DPS_SECOND)

static int take_snapshot(struct dps_ovs_names *names, dps_names *notices, struct dps_error *err)
{
    int64_t start_ns = dps_now_ns();
    struct dps_ovn ovn;
    int rc = dps_ovn_load(&ovn, &names->places, notices, err);
    int64_t end_ns = dps_now_ns();
    int64_t rested_since_ns = end_ns - MOST_SAVED_REST_NS;
    if (names->generation)
        rested_since_ns = DPS_MAX(rested_since_ns, names->resting_until_ns);
    names->resting_until_ns = rested_since_ns + REST_FACTOR * (end_ns - start_ns);
    dps_ovn_free(rc ? &ovn : &names->ovn);
    if (rc)
        return rc;
    names->ovn = ovn;
    names->generation++;
    names->is_outdated = false;
    return 0;
}

int dps_ovs_names_open(struct dps_ovs_names *names, const struct dps_source_opts *opts,
                       struct dps_buf *events, struct dps_error *err)
{
    names->places = *(const struct dps_ovn_places *)dps_source_own_opts(opts, "ovs");
    bool is_named = dps_ovn_is_named(&names->places);
    if (!is_named)
        names->places.south = DPS_OVN_DEFAULT_SOUTH;
    dps_names notices = { 0 };
    int rc = take_snapshot(names, &notices, err);
    DPS_EACH (notice, &notices)
        dps_event_warn(events, *notice);
    dps_names_free(&notices);
    if (rc && !is_named && rc != -ENOENT && rc != -ECONNREFUSED)
        dps_event_warnf(events, "ovs: no names of OVN: %s", err->text);
    return is_named ? rc : 0;
}

int dps_ovs_names_refresh(struct dps_ovs_names *names, struct dps_error *err)
{
    bool is_due = names->is_outdated && dps_now_ns() >= names->resting_until_ns;
    dps_names old_news = { 0 };
    int rc = is_due ? take_snapshot(names, &old_news, err) : 0;
    dps_names_free(&old_news);
    return rc;
}
