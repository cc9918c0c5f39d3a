#include "source/ovs/misses.h"

#include "source/common/procfs.h"

#define CONNECTIONS "ofconns:"

/* The switch tells only the sum over its bridges, so another bridge's client counts too. */
static int find_client(struct dps_vswitchd *vswitchd, bool *has_client, struct dps_error *err)
{
    struct dps_buf reply = { 0 };
    int rc = dps_vswitchd_ask(vswitchd, "memory/show", NULL, &reply, err);
    const char *at = rc ? NULL : strstr(reply.data, CONNECTIONS);
    at = at ? at + strlen(CONNECTIONS) : "";
    uint64_t n_connections;
    bool is_alone = dps_scan_u64(&at, &n_connections) && n_connections == 1;
    *has_client = !is_alone;
    dps_buf_free(&reply);
    return rc;
}

int dps_ovs_controller_misses_read(struct dps_ovs_controller_misses *misses,
                                   struct dps_vswitchd *vswitchd, struct dps_openflow *of,
                                   bool is_first, struct dps_error *err)
{
    uint64_t credited = 0;
    bool has_client = false;
    int rc = dps_openflow_misses_to_controller(of, &credited, err);
    if (!rc && credited)
        rc = find_client(vswitchd, &has_client, err);
    if (rc)
        return rc;

    /* A count that has fallen is that of a new bridge with the same name. */
    if (is_first || credited < misses->credited)
        misses->packets = credited;
    else if (has_client || misses->had_client)
        misses->packets += credited - misses->credited;
    misses->credited = credited;
    misses->had_client = has_client;
    return 0;
}
