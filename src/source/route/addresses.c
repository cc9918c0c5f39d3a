/* The addresses of a namespace, by which an analysis tells whose packets were lost. */
#include "render/units.h"
#include "source/route/state.h"

#define MAX_ADDRESSES 4096

struct address_dump {
    struct dps_route_visit *visit;
    size_t n_addresses;
};

bool dps_route_parse_address(const struct dps_route_visit *visit, const struct nlmsghdr *message,
                             struct dps_interface_address *address)
{
    const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
    if (header->ifa_family != AF_INET && header->ifa_family != AF_INET6)
        return false;

    /* On a point-to-point link, IFA_ADDRESS is that of the other end. */
    address->prefix = dps_prefix_of(dps_netlink_attr(message, sizeof *header, IFA_LOCAL)
                                        ?: dps_netlink_attr(message, sizeof *header, IFA_ADDRESS),
                                    header->ifa_family);
    address->prefix.length = header->ifa_prefixlen;
    const struct in6_addr *bytes = &address->prefix.address;
    if (header->ifa_family == AF_INET ? bytes->s6_addr[0] == IN_LOOPBACKNET
                                      : IN6_IS_ADDR_LOOPBACK(bytes) || IN6_IS_ADDR_LINKLOCAL(bytes))
        return false;
    address->interface = dps_route_visit_ifname(visit, (int)header->ifa_index);
    return address->prefix.family;
}

bool dps_route_note_address(struct dps_route_visit *visit, const struct nlmsghdr *message)
{
    struct dps_keyed *rows = &visit->state->rows[DPS_ROUTE_ADDRESSES];
    struct dps_interface_address found;
    size_t n_before = rows->rows.n;
    if (!dps_route_parse_address(visit, message, &found) || n_before >= 2 * (size_t)MAX_ADDRESSES)
        return false;
    struct dps_route_text address = dps_address_text(found.prefix.family, &found.prefix.address);
    struct dps_human length = dps_human_printf("%u", found.prefix.length);
    const char *labels[] = { address.text, length.text, found.interface.text, visit->netns->label };
    dps_keyed_set(rows, labels, 0, 1);
    return rows->rows.n > n_before;
}

static void take_address(void *context, const struct nlmsghdr *message)
{
    struct address_dump *dump = context;
    if (message->nlmsg_type == RTM_NEWADDR && dump->n_addresses++ < MAX_ADDRESSES)
        dps_route_note_address(dump->visit, message);
}

int dps_route_read_addresses(struct dps_route_visit *visit, struct dps_error *err)
{
    struct address_dump dump = { visit };
    union dps_netlink_request request;
    dps_netlink_prepare(&request, RTM_GETADDR, true, sizeof(struct ifaddrmsg));
    int rc = dps_route_ask(visit->client, &request, DPS_ROUTE_ALL, take_address, &dump);
    if (rc)
        return dps_fail(err, rc, "cannot list the addresses");
    visit->state->are_addresses_stale = false;
    rc = dps_keyed_sweep(&visit->state->rows[DPS_ROUTE_ADDRESSES], err);
    if (!rc && dump.n_addresses > MAX_ADDRESSES)
        rc = dps_reject(err, -E2BIG, "only the first %d addresses of a namespace are recorded",
                        MAX_ADDRESSES);
    return rc;
}
