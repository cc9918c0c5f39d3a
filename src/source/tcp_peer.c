#include "source/tcp_peer.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>

#include "source/common/netlink.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct diag_answer {
    struct dps_tcp_peer peer;
    uint16_t remote_port;
};

static void take_answer(void *context, const struct nlmsghdr *message)
{
    const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
    if (mnl_nlmsg_get_payload_len(message) < sizeof *socket)
        return;
    const struct nlattr *cgroup = dps_netlink_attr(message, sizeof *socket, INET_DIAG_CGROUP_ID);
    *(struct diag_answer *)context = (struct diag_answer){
        { socket->idiag_uid, socket->idiag_inode, cgroup ? mnl_attr_get_u64(cgroup) : 0 },
        socket->id.idiag_dport,
    };
}

static uint16_t split_address(const union address *address, uint32_t ip[4])
{
    if (address->any.sa_family == AF_INET) {
        ip[0] = address->v4.sin_addr.s_addr;
        return address->v4.sin_port;
    }
    memcpy(ip, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
    return address->v6.sin6_port;
}

bool dps_tcp_peer_find(int fd, struct dps_tcp_peer *peer)
{
    union address ours = { 0 }, theirs = { 0 };
    if (getsockname(fd, &ours.any, &(socklen_t){ sizeof ours }) ||
        getpeername(fd, &theirs.any, &(socklen_t){ sizeof theirs }))
        return false;
    union dps_netlink_request request;
    struct inet_diag_req_v2 *query =
        dps_netlink_prepare(&request, SOCK_DIAG_BY_FAMILY, false, sizeof *query);
    query->sdiag_family = (uint8_t)theirs.any.sa_family;
    query->sdiag_protocol = IPPROTO_TCP;
    query->id.idiag_sport = split_address(&theirs, query->id.idiag_src);
    query->id.idiag_dport = split_address(&ours, query->id.idiag_dst);
    query->id.idiag_if = theirs.any.sa_family == AF_INET6 ? theirs.v6.sin6_scope_id : 0;
    query->id.idiag_cookie[0] = query->id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

    struct dps_netlink netlink = { mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC) };
    struct diag_answer answer = { 0 };
    if (netlink.socket)
        dps_netlink_ask(&netlink, &request, take_answer, &answer);
    dps_netlink_close(&netlink);
    /* Where there is no such connection, the kernel answers with a listener on that port. */
    if (!answer.peer.inode || answer.remote_port != query->id.idiag_dport)
        return false;
    *peer = answer.peer;
    return true;
}
