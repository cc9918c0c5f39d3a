#include "source/route/request.h"

#include <sys/ioctl.h>

struct route_replies {
    size_t n_wanted;
    bool is_dump;
    dps_netlink_fn *handle;
    void *context;
};

/* Returns 1 if more is to come. */
static int take_reply(struct route_replies *replies, const struct nlmsghdr *message)
{
    if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR) {
        const int *status = mnl_nlmsg_get_payload(message);
        return mnl_nlmsg_get_payload_len(message) >= sizeof *status ? DPS_MIN(*status, 0) : 0;
    }
    if (!replies->n_wanted--)
        return -E2BIG;
    replies->handle(replies->context, message);
    return replies->is_dump;
}

/* The kernel answers within the call that asks, so there is never a reason to wait. */
static int receive(struct dps_netlink *netlink, struct route_replies *replies)
{
    _Alignas(struct nlmsghdr) char datagram[32768];
    int rc = 1;

    /* Only a listener is bound.  Its notifications have the sequence numbers of other askers. */
    unsigned port = mnl_socket_get_portid(netlink->socket);
    while (rc > 0) {
        int len =
            (int)recv(mnl_socket_get_fd(netlink->socket), datagram, sizeof datagram, MSG_DONTWAIT);
        if (len < 0)
            return -errno;
        for (const struct nlmsghdr *message = (const struct nlmsghdr *)datagram;
             rc > 0 && mnl_nlmsg_ok(message, len); message = mnl_nlmsg_next(message, &len)) {
            if (message->nlmsg_seq == netlink->sequence && (!port || message->nlmsg_pid == port))
                rc = take_reply(replies, message);
        }
    }
    return rc;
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

    struct route_replies replies = { limit, request->header.nlmsg_flags & NLM_F_DUMP, handle,
                                     context };

    /* Only with strict checking does the kernel heed the filters of a dump of routes. */
    int is_strict = 1;
    if (replies.is_dump && request->header.nlmsg_type == RTM_GETROUTE &&
        mnl_socket_setsockopt(netlink->socket, NETLINK_GET_STRICT_CHK, &is_strict,
                              sizeof is_strict))
        return -errno;

    request->header.nlmsg_seq = ++netlink->sequence;
    if (mnl_socket_sendto(netlink->socket, request, request->header.nlmsg_len) < 0)
        return -errno;
    int rc = receive(netlink, &replies);

    /* Nothing else ends a dump. */
    if (rc == -E2BIG)
        dps_netlink_close(netlink);
    return rc;
}

struct dps_ifname dps_route_ifname(const struct dps_netlink *netlink, int ifindex)
{
    struct dps_ifname name = { 0 };
    struct ifreq request = { .ifr_ifindex = ifindex };
    if (ifindex && netlink->socket &&
        !ioctl(mnl_socket_get_fd(netlink->socket), SIOCGIFNAME, &request))
        memcpy(name.text, request.ifr_name, sizeof name.text - 1);
    return name;
}
