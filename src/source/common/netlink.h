/* Questions to the kernel's routing netlink, over libmnl. */
#pragma once

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "source/common/netns.h"

/* All zeros is a closed socket. */
struct dps_netlink {
    struct mnl_socket *socket;
    uint32_t sequence;

    /* A handler sets this to end a long dump with -ECANCELED.  The socket must then be closed. */
    bool is_abandoned;
};

union dps_netlink_request {
    struct nlmsghdr header;
    char bytes[512];
};

/* Must not use the socket that it is called for. */
typedef void dps_netlink_fn(void *context, const struct nlmsghdr *message);

/* Opens a socket in the network namespace 'netns', which it keeps alive until it is closed.
 * DPS_NETNS_OWN stands for that of the calling thread.  'groups' are the notifications that it is
 * to receive. */
int dps_netlink_open(struct dps_netlink *netlink, const char *netns, unsigned groups,
                     struct dps_error *err);

/* The same for any protocol, such as NETLINK_SOCK_DIAG.  Sources use this one. */
int dps_netlink_open_in(struct dps_netlink *netlink, const struct dps_netns *netns, int protocol,
                        unsigned groups, struct dps_error *err);
void dps_netlink_close(struct dps_netlink *netlink);

/* Has the kernel discard all messages but those of 'type'.  It judges a datagram by its first. */
int dps_netlink_keep_only(struct dps_netlink *netlink, uint16_t type, struct dps_error *err);

/* The same for the types from 'first' to 'last'. */
int dps_netlink_keep_range(struct dps_netlink *netlink, uint16_t first, uint16_t last,
                           struct dps_error *err);

/* Starts a request, and returns its zeroed header of 'size' bytes. */
void *dps_netlink_prepare(union dps_netlink_request *request, uint16_t type, bool dump,
                          size_t size);

/* Passes each reply to 'handle'.  Returns a negative errno; -EINTR says that a dump is complete but
 * may have missed something, because things changed meanwhile. */
int dps_netlink_ask(struct dps_netlink *netlink, union dps_netlink_request *request,
                    dps_netlink_fn *handle, void *context);

/* dps_netlink_ask() for all links, without their counters. */
int dps_netlink_dump_links(struct dps_netlink *netlink, dps_netlink_fn *handle, void *context);

/* The name of a link in the socket's namespace.  False, and 'name' stays as it is, if the link has
 * gone; it needs IF_NAMESIZE bytes.  It reads nothing from the socket, so a handler may call it. */
bool dps_netlink_link_name(const struct dps_netlink *netlink, int ifindex, char *name);

/* Passes on the notifications that are waiting.  -ENOBUFS says that some were lost. */
int dps_netlink_drain(struct dps_netlink *netlink, dps_netlink_fn *handle, void *context);

/* These find an attribute, or return NULL; the second also for a NULL 'nest'. */
const struct nlattr *dps_netlink_attr(const struct nlmsghdr *message, size_t header_size,
                                      uint16_t type);
const struct nlattr *dps_netlink_nested(const struct nlattr *nest, uint16_t type);

/* These read an attribute, which may be NULL.  The first takes an unsigned number of any size, and
 * the second gives "" for anything but a terminated text. */
uint64_t dps_netlink_number(const struct nlattr *attr, uint64_t otherwise);
const char *dps_netlink_text(const struct nlattr *attr);

/* Fills 'to' from the start of the attribute, and returns whether there is one.  The kernel's
 * structs grow from one version to the next, so what it lacks is zero. */
bool dps_netlink_copy_bytes(void *to, size_t size, const struct nlattr *attr);
#define dps_netlink_copy(to, attr) dps_netlink_copy_bytes(to, sizeof *(to), attr)

/* dps_netlink_attr() for a message about a link. */
static inline const struct nlattr *dps_netlink_link_attr(const struct nlmsghdr *message,
                                                         uint16_t type)
{
    return dps_netlink_attr(message, sizeof(struct ifinfomsg), type);
}
