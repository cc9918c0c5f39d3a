/* What limits the size of packets at a link: its MTU, and that of a veth's other end.  Also
 * whether a link has a carrier. */

#include <fcntl.h>
#include <linux/net_namespace.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "source/route/state.h"

/* Only after <net/if.h> does this leave out what both define. */
#include <linux/if.h>

struct sized_link {
    struct dps_ifname name;
    uint32_t mtu;
    bool has_carrier;
    int bridge;    /* If it is a port of one. */
    int peer;      /* If it is a veth. */
    int peer_nsid; /* The id that this namespace has for the peer's, or -1 if they share one. */
};

static void take_link(void *context, const struct nlmsghdr *message)
{
    struct sized_link *link = context;
    const struct nlattr *name = dps_netlink_link_attr(message, IFLA_IFNAME);
    const struct nlattr *info = dps_netlink_link_attr(message, IFLA_LINKINFO);
    dps_netlink_copy_bytes(link->name.text, sizeof link->name.text - 1, name);
    link->has_carrier =
        ((const struct ifinfomsg *)mnl_nlmsg_get_payload(message))->ifi_flags & IFF_LOWER_UP;
    link->mtu = dps_netlink_number(dps_netlink_link_attr(message, IFLA_MTU), 0);
    if (!strcmp(dps_netlink_text(dps_netlink_nested(info, IFLA_INFO_SLAVE_KIND)), "bridge"))
        link->bridge = (int)dps_netlink_number(dps_netlink_link_attr(message, IFLA_MASTER), 0);
    if (!strcmp(dps_netlink_text(dps_netlink_nested(info, IFLA_INFO_KIND)), "veth"))
        link->peer = (int)dps_netlink_number(dps_netlink_link_attr(message, IFLA_LINK), 0);
    link->peer_nsid =
        (int)dps_netlink_number(dps_netlink_link_attr(message, IFLA_LINK_NETNSID), UINT32_MAX);
}

/* Its MTU is 0 if it cannot be read. */
static struct sized_link get_link(struct dps_route_client *client, int ifindex, int nsid)
{
    struct sized_link link = { 0 };
    union dps_netlink_request request;
    struct ifinfomsg *header = dps_netlink_prepare(&request, RTM_GETLINK, false, sizeof *header);
    header->ifi_index = ifindex;
    mnl_attr_put_u32(&request.header, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
    if (nsid >= 0)
        mnl_attr_put_u32(&request.header, IFLA_TARGET_NETNSID, (uint32_t)nsid);
    if (ifindex)
        dps_route_ask(client, &request, 1, take_link, &link);
    return link;
}

int dps_route_has_carrier(struct dps_route_client *client, int ifindex)
{
    struct sized_link link = get_link(client, ifindex, -1);
    return link.mtu ? link.has_carrier : -1;
}

static void take_nsid(void *nsid, const struct nlmsghdr *message)
{
    *(int *)nsid = (int)dps_netlink_number(
        dps_netlink_attr(message, sizeof(struct rtgenmsg), NETNSA_NSID), UINT32_MAX);
}

/* The id that the client's namespace has for 'other', or -1. */
static int nsid_of(struct dps_route_client *client, const struct dps_netns *other)
{
    const struct mnl_socket *socket =
        ((const struct dps_route_netns *)other->state)->listener.socket;
    int nsid = -1;
    int fd = socket ? ioctl(mnl_socket_get_fd(socket), SIOCGSKNS)
             : other->door && !dps_netns_is_gone(other) ? fcntl(other->door->fd, F_DUPFD_CLOEXEC, 0)
                                                        : -1;
    if (fd < 0)
        return nsid;
    union dps_netlink_request request;
    dps_netlink_prepare(&request, RTM_GETNSID, false, sizeof(struct rtgenmsg));
    mnl_attr_put_u32(&request.header, NETNSA_FD, (uint32_t)fd);
    dps_route_ask(client, &request, 1, take_nsid, &nsid);
    close(fd);
    return nsid;
}

/* An empty label is our own namespace, so one that is not recorded needs a word. */
static const char *label_of_nsid(struct dps_route_visit *visit, int nsid)
{
    if (nsid < 0)
        return visit->netns->label;
    DPS_EACH (netns, &visit->sample->namespaces) {
        if (nsid_of(visit->client, netns) == nsid)
            return netns->label;
    }
    return "?";
}

void dps_route_read_link(struct dps_route_visit *visit, int ifindex)
{
    struct sized_link link = get_link(visit->client, ifindex, -1);
    if (!link.mtu)
        return;
    struct sized_link peer = get_link(visit->client, link.peer, link.peer_nsid);
    struct dps_ifname bridge = dps_route_visit_ifname(visit, link.bridge);
    const char *labels[] = { link.name.text, visit->netns->label, bridge.text, peer.name.text,
                             peer.mtu ? label_of_nsid(visit, link.peer_nsid) : "" };
    struct dps_values *values = dps_keyed_values(&visit->state->rows[DPS_ROUTE_LINKS], labels, 0);
    if (values)
        dps_values_set(values, DPS_ROUTE_LINK_MTU, link.mtu);
    if (values && peer.mtu)
        dps_values_set(values, DPS_ROUTE_PEER_MTU, peer.mtu);
}
