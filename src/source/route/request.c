#include "source/route/request.h"

struct route_replies {
    struct dps_netlink *netlink;
    size_t n_wanted;
    dps_netlink_fn *handle;
    void *context;
};

static void take_reply(void *context, const struct nlmsghdr *message)
{
    struct route_replies *replies = context;
    if (replies->n_wanted--)
        replies->handle(replies->context, message);
    else
        replies->netlink->is_abandoned = true;
}

int dps_route_ask(struct dps_route_client *client, union dps_netlink_request *request, size_t limit,
                  dps_netlink_fn *handle, void *context)
{
    struct dps_netlink *netlink = &client->netlink;
    if (!netlink->socket && client->is_final)
        return -ENOTCONN;
    if (!netlink->socket &&
        dps_netlink_open_in(netlink, client->netns, NETLINK_ROUTE, 0, &(struct dps_error){ 0 }))
        return -ENOTCONN;

    /* Only with strict checking does the kernel heed the filters of a dump of routes. */
    int is_strict = 1;
    if (request->header.nlmsg_flags & NLM_F_DUMP && request->header.nlmsg_type == RTM_GETROUTE &&
        mnl_socket_setsockopt(netlink->socket, NETLINK_GET_STRICT_CHK, &is_strict,
                              sizeof is_strict))
        return -errno;

    int rc = dps_netlink_ask(netlink, request, take_reply,
                             &(struct route_replies){ netlink, limit, handle, context });
    if (rc == -ECANCELED)
        dps_netlink_close(netlink);

    /* What has changed during a dump is announced as well. */
    return rc == -ECANCELED ? -E2BIG : rc == -EINTR ? 0 : rc;
}

struct dps_ifname dps_route_ifname(const struct dps_netlink *netlink, int ifindex)
{
    struct dps_ifname name = { 0 };
    if (ifindex && netlink->socket)
        dps_netlink_link_name(netlink, ifindex, name.text);
    return name;
}
