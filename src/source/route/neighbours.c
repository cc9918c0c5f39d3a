/* The neighbours that do not answer ARP or ND, and how full their tables are. */
#include <linux/neighbour.h>

#include "base/map.h"
#include "source/route/state.h"

/* Of each state, so that those that failed long ago leave room for those that packets wait for. */
#define MAX_NEIGHBOURS 256

struct neighbour_dump {
    struct dps_route_visit *visit;
    size_t n_incomplete, n_failed;
    struct dps_route_client links; /* The visit's own client is busy with the dump. */
    DPS_MAP(int) carriers;         /* By ifindex. */
};

static int carrier_of(struct neighbour_dump *dump, int ifindex)
{
    const int *known = dps_map_find(&dump->carriers, DPS_BYTES_OF(ifindex));
    int carrier = known ? *known : dps_route_has_carrier(&dump->links, ifindex);
    (void)dps_map_add(&dump->carriers, DPS_BYTES_OF(ifindex), carrier);
    return carrier;
}

static void take_neighbour(void *context, const struct nlmsghdr *message)
{
    struct neighbour_dump *dump = context;
    struct dps_route_visit *visit = dump->visit;
    const struct ndmsg *header = mnl_nlmsg_get_payload(message);
    bool is_waited_for = header->ndm_state == NUD_INCOMPLETE;
    if ((!is_waited_for && header->ndm_state != NUD_FAILED) ||
        (header->ndm_family != AF_INET && header->ndm_family != AF_INET6))
        return;

    /* The kernel asks for a managed neighbour by itself, without a packet for it. */
    const struct nlattr *times = dps_netlink_attr(message, sizeof *header, NDA_CACHEINFO);
    uint32_t flags =
        dps_netlink_number(dps_netlink_attr(message, sizeof *header, NDA_FLAGS_EXT), 0);
    if (!times || flags & NTF_EXT_MANAGED ||
        ++*(is_waited_for ? &dump->n_incomplete : &dump->n_failed) > MAX_NEIGHBOURS)
        return;

    struct dps_prefix to =
        dps_prefix_of(dps_netlink_attr(message, sizeof *header, NDA_DST), header->ndm_family);
    struct dps_route_text address = dps_address_text(to.family, &to.address);
    struct dps_ifname interface = dps_route_visit_ifname(visit, header->ndm_ifindex);
    const char *labels[] = { address.text, interface.text, visit->netns->label };
    struct dps_values *values =
        dps_keyed_values(&visit->state->rows[DPS_ROUTE_NEIGHBOURS], labels, 0);
    if (!values)
        return;

    /* An entry is updated when its state changes, and not by further requests. */
    struct nda_cacheinfo ago = { 0 };
    dps_netlink_copy(&ago, times);
    int64_t age_ns = ago.ndm_updated * dps_proc_tick_ns();
    dps_values_set(values, DPS_NEIGHBOUR_STATE, header->ndm_state);
    dps_values_set(values, DPS_NEIGHBOUR_PROBES,
                   dps_netlink_number(dps_netlink_attr(message, sizeof *header, NDA_PROBES), 0));
    dps_values_set(values, is_waited_for ? DPS_NEIGHBOUR_WAITING_NS : DPS_NEIGHBOUR_FAILED_NS,
                   (uint64_t)age_ns);
    int carrier = carrier_of(dump, header->ndm_ifindex);
    if (carrier >= 0)
        dps_values_set(values, DPS_NEIGHBOUR_CARRIER, (uint64_t)carrier);
    visit->state->is_asking |= is_waited_for && age_ns < DPS_NEIGHBOUR_PATIENCE_NS;
}

/* A row that ends gets the last state 0, which tells it from one whose namespace has ended. */
static int sweep_neighbours(struct dps_keyed *rows, struct dps_error *err)
{
    DPS_ARRAY(struct dps_values *) ending = { 0 };
    DPS_EACH (row, &rows->rows) {
        struct dps_values *values = dps_block_values(rows->block, *row);
        if (!values->present)
            rows->failed |= !dps_array_push(&ending, values);
    }
    int rc = dps_keyed_sweep(rows, err);
    DPS_EACH (values, &ending)
        dps_values_set(*values, DPS_NEIGHBOUR_STATE, 0);
    dps_array_free(&ending);
    return rc;
}

int dps_route_read_neighbours(struct dps_route_visit *visit, struct dps_error *err)
{
    /* The last read may come here twice. */
    struct dps_keyed *rows = &visit->state->rows[DPS_ROUTE_NEIGHBOURS];
    DPS_EACH (row, &rows->rows)
        dps_block_values(rows->block, *row)->present = 0;
    visit->state->is_asking = false;
    visit->state->neighbours_ns = visit->sample->time_ns;

    struct neighbour_dump dump = { visit,
                                   .links = { visit->netns, .is_final = visit->client->is_final } };
    union dps_netlink_request request;
    dps_netlink_prepare(&request, RTM_GETNEIGH, true, sizeof(struct ndmsg));
    int rc = dps_route_ask(visit->client, &request, DPS_ROUTE_ALL, take_neighbour, &dump);
    dps_netlink_close(&dump.links.netlink);
    dps_map_free(&dump.carriers);
    if (rc)
        return dps_fail(err, rc, "cannot list the neighbours");
    rc = sweep_neighbours(rows, err);
    if (!rc && dump.n_incomplete > MAX_NEIGHBOURS)
        rc = dps_reject(err, -E2BIG,
                        "only %d of a namespace's neighbours that do not answer are recorded",
                        MAX_NEIGHBOURS);
    return rc;
}

static void take_table(void *rows, const struct nlmsghdr *message)
{
    const struct ndtmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *config = dps_netlink_attr(message, sizeof *header, NDTA_CONFIG);
    const struct nlattr *stats = dps_netlink_attr(message, sizeof *header, NDTA_STATS);
    const struct nlattr *limit = dps_netlink_attr(message, sizeof *header, NDTA_THRESH3);
    if (!config || !stats || !limit ||
        (header->ndtm_family != AF_INET && header->ndtm_family != AF_INET6))
        return;
    struct dps_values *values =
        dps_keyed_values(rows, &(const char *){ dps_family_name(header->ndtm_family) }, 0);
    if (!values)
        return;
    struct ndt_stats counts = { 0 };
    struct ndt_config table = { 0 };
    dps_netlink_copy(&counts, stats);
    dps_netlink_copy(&table, config);
    dps_values_set(values, DPS_NEIGHBOUR_OVERFLOWS, counts.ndts_table_fulls);
    dps_values_set(values, DPS_NEIGHBOUR_ENTRIES, table.ndtc_entries);
    dps_values_set(values, DPS_NEIGHBOUR_LIMIT, dps_netlink_number(limit, 0));
}

/* The tables are the same in each namespace.  Only the first message of a dump is about the table:
 * the others have the parameters of each link. */
int dps_route_read_neighbour_tables(struct dps_keyed *rows, struct dps_error *err)
{
    static const uint8_t families[] = { AF_INET, AF_INET6 };
    struct dps_route_client client = { &(struct dps_netns){ DPS_NETNS_OWN, "" } };
    int rc = 0;
    for (size_t i = 0; !rc && i < DPS_COUNT(families); i++) {
        union dps_netlink_request request;
        struct ndtmsg *header =
            dps_netlink_prepare(&request, RTM_GETNEIGHTBL, true, sizeof *header);
        header->ndtm_family = families[i];
        rc = dps_route_ask(&client, &request, 1, take_table, rows);
        rc = rc == -E2BIG ? 0 : rc;
    }
    dps_netlink_close(&client.netlink);
    return rc ? dps_fail(err, rc, "cannot read the neighbour tables") : dps_keyed_sweep(rows, err);
}
