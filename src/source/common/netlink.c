#include "source/common/netlink.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <net/if.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/array.h"

/* Bounds one drain, so that a storm of notifications cannot hold up sampling. */
#define MAX_NOTIFICATIONS 4096

union datagram {
    struct nlmsghdr first;
    char bytes[32768]; /* The size up to which the kernel packs messages into one datagram. */
};

struct netlink_opening {
    struct dps_netlink *netlink;
    int protocol;
};

static int open_socket(void *context, struct dps_error *err)
{
    struct netlink_opening *opening = context;
    opening->netlink->socket = mnl_socket_open2(opening->protocol, SOCK_CLOEXEC);
    return opening->netlink->socket ? 0 : dps_fail(err, -errno, "cannot open a netlink socket");
}

int dps_netlink_open(struct dps_netlink *netlink, const char *netns, unsigned groups,
                     struct dps_error *err)
{
    return dps_netlink_open_in(netlink, &(struct dps_netns){ netns }, NETLINK_ROUTE, groups, err);
}

int dps_netlink_open_in(struct dps_netlink *netlink, const struct dps_netns *netns, int protocol,
                        unsigned groups, struct dps_error *err)
{
    int rc =
        dps_netns_enter(netns, open_socket, &(struct netlink_opening){ netlink, protocol }, err);
    /* The first request binds a socket that needs no notifications. */
    if (!rc && groups && mnl_socket_bind(netlink->socket, groups, MNL_SOCKET_AUTOPID)) {
        rc = dps_fail(err, -errno, "cannot open a netlink socket");
        dps_netlink_close(netlink);
    }
    if (!rc && groups) {
        int fd = mnl_socket_get_fd(netlink->socket);
        int bytes = 1 << 20;
        if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes))
            setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
    }
    return rc;
}

void dps_netlink_close(struct dps_netlink *netlink)
{
    if (netlink->socket)
        mnl_socket_close(netlink->socket);
    netlink->socket = NULL;
    netlink->is_abandoned = false;
}

int dps_netlink_keep_only(struct dps_netlink *netlink, uint16_t type, struct dps_error *err)
{
    return dps_netlink_keep_range(netlink, type, type, err);
}

int dps_netlink_keep_range(struct dps_netlink *netlink, uint16_t first, uint16_t last,
                           struct dps_error *err)
{
    /* A socket filter loads its words in the network's byte order, so we put the bytes together. */
    uint32_t at = offsetof(struct nlmsghdr, nlmsg_type), low = htons(1) == 1;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, at + low),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, at + !low),
        BPF_STMT(BPF_ALU | BPF_LSH, 8),
        BPF_STMT(BPF_ALU | BPF_OR | BPF_X, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE, first, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT, last, 1, 0),
        BPF_STMT(BPF_RET, UINT32_MAX),
        BPF_STMT(BPF_RET, 0),
    };
    struct sock_fprog filter = { DPS_COUNT(code), code };
    if (setsockopt(mnl_socket_get_fd(netlink->socket), SOL_SOCKET, SO_ATTACH_FILTER, &filter,
                   sizeof filter))
        return dps_fail(err, -errno, "cannot filter a netlink socket");
    return 0;
}

void *dps_netlink_prepare(union dps_netlink_request *request, uint16_t type, bool dump, size_t size)
{
    struct nlmsghdr *header = mnl_nlmsg_put_header(request->bytes);
    header->nlmsg_type = type;
    header->nlmsg_flags = NLM_F_REQUEST | (dump ? NLM_F_DUMP : 0);
    return mnl_nlmsg_put_extra_header(header, size);
}

/* Both NLMSG_ERROR and NLMSG_DONE start with a negative errno or 0. */
static int final_status(const struct nlmsghdr *message)
{
    int status = 0;
    if (mnl_nlmsg_get_payload_len(message) >= sizeof status)
        memcpy(&status, mnl_nlmsg_get_payload(message), sizeof status);
    return status;
}

/* Whoever administers a namespace, such as a container, can send to our sockets in it.  So a
 * datagram that is not the kernel's counts as empty.  Returns its length, or a negative errno. */
static int receive(const struct dps_netlink *netlink, union datagram *datagram, int flags)
{
    struct sockaddr_nl sender = { 0 };
    ssize_t len =
        recvfrom(mnl_socket_get_fd(netlink->socket), datagram, sizeof *datagram, flags | MSG_TRUNC,
                 (struct sockaddr *)&sender, &(socklen_t){ sizeof sender });
    if (len < 0)
        return -errno;
    return sender.nl_pid ? 0 : (size_t)len > sizeof *datagram ? -ENOSPC : (int)len;
}

/* mnl_cb_run() abandons an interrupted dump half read, which would spoil the next request. */
int dps_netlink_ask(struct dps_netlink *netlink, union dps_netlink_request *request,
                    dps_netlink_fn *handle, void *context)
{
    request->header.nlmsg_seq = ++netlink->sequence;
    if (mnl_socket_sendto(netlink->socket, request, request->header.nlmsg_len) < 0)
        return -errno;

    int outcome = 0;
    for (;;) {
        union datagram reply;
        int len = receive(netlink, &reply, 0);
        if (len < 0)
            return len;
        for (const struct nlmsghdr *message = &reply.first; mnl_nlmsg_ok(message, len);
             message = mnl_nlmsg_next(message, &len)) {
            if (message->nlmsg_seq != netlink->sequence)
                continue;
            if (message->nlmsg_flags & NLM_F_DUMP_INTR)
                outcome = -EINTR;
            if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
                return final_status(message) < 0 ? final_status(message) : outcome;
            handle(context, message);
            if (netlink->is_abandoned)
                return -ECANCELED;
            if (!(request->header.nlmsg_flags & NLM_F_DUMP))
                return 0;
        }
    }
}

int dps_netlink_dump_links(struct dps_netlink *netlink, dps_netlink_fn *handle, void *context)
{
    union dps_netlink_request request;
    dps_netlink_prepare(&request, RTM_GETLINK, true, sizeof(struct ifinfomsg));
    mnl_attr_put_u32(&request.header, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
    return dps_netlink_ask(netlink, &request, handle, context);
}

bool dps_netlink_link_name(const struct dps_netlink *netlink, int ifindex, char *name)
{
    struct ifreq request = { .ifr_ifindex = ifindex };
    if (ioctl(mnl_socket_get_fd(netlink->socket), SIOCGIFNAME, &request))
        return false;
    memcpy(name, request.ifr_name, IF_NAMESIZE);
    return true;
}

int dps_netlink_drain(struct dps_netlink *netlink, dps_netlink_fn *handle, void *context)
{
    int outcome = 0;
    for (int i = 0; i < MAX_NOTIFICATIONS; i++) {
        union datagram datagram;
        int len = receive(netlink, &datagram, MSG_DONTWAIT);
        if (len < 0 && len != -ENOBUFS && len != -ENOSPC)
            return len == -EAGAIN ? outcome : len;
        if (len < 0)
            outcome = -ENOBUFS;
        for (const struct nlmsghdr *message = &datagram.first; mnl_nlmsg_ok(message, len);
             message = mnl_nlmsg_next(message, &len))
            handle(context, message);
    }
    return outcome;
}

static const struct nlattr *find_attr(const void *payload, const void *end, uint16_t type)
{
    for (const struct nlattr *attr = payload;
         mnl_attr_ok(attr, (int)((const char *)end - (const char *)attr));
         attr = mnl_attr_next(attr)) {
        if (mnl_attr_get_type(attr) == type)
            return attr;
    }
    return NULL;
}

const struct nlattr *dps_netlink_attr(const struct nlmsghdr *message, size_t header_size,
                                      uint16_t type)
{
    return find_attr(mnl_nlmsg_get_payload_offset(message, header_size),
                     mnl_nlmsg_get_payload_tail(message), type);
}

const struct nlattr *dps_netlink_nested(const struct nlattr *nest, uint16_t type)
{
    return nest ? find_attr(mnl_attr_get_payload(nest), (const char *)nest + nest->nla_len, type)
                : NULL;
}

uint64_t dps_netlink_number(const struct nlattr *attr, uint64_t otherwise)
{
    size_t len = attr ? mnl_attr_get_payload_len(attr) : 0;
    return len == 1   ? mnl_attr_get_u8(attr)
           : len == 2 ? mnl_attr_get_u16(attr)
           : len == 4 ? mnl_attr_get_u32(attr)
           : len == 8 ? mnl_attr_get_u64(attr)
                      : otherwise;
}

const char *dps_netlink_text(const struct nlattr *attr)
{
    return attr && !mnl_attr_validate(attr, MNL_TYPE_NUL_STRING) ? mnl_attr_get_str(attr) : "";
}

bool dps_netlink_copy_bytes(void *to, size_t size, const struct nlattr *attr)
{
    memset(to, 0, size);
    if (attr)
        memcpy(to, mnl_attr_get_payload(attr), DPS_MIN(size, mnl_attr_get_payload_len(attr)));
    return attr;
}
