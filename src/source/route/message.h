/* Routes, rules and addresses: from the kernel's messages, and into the words of `ip`. */
#pragma once

#include <arpa/inet.h>

#include "source/route/request.h"

struct dps_prefix {
    struct in6_addr address; /* An IPv4 address is in the first four bytes. */
    uint8_t family, length;
};

struct dps_route {
    struct dps_prefix to, gateway; /* The gateway's family is 0 if there is none. */
    uint32_t table;
    uint32_t mtu; /* Its own, or one learned from the path; or 0. */
    int ifindex;
    uint8_t type; /* RTN_UNICAST and the like. */
    bool is_cached;
};

struct dps_policy_rule {
    struct dps_prefix from, to;
    uint32_t priority, table, target, mark, mark_mask;
    uint16_t source_ports[2], ports[2]; /* The first and the last, or zeros. */
    struct dps_ifname in, out;
    uint8_t action, protocol;
    bool is_inverted;
    bool asks_more; /* It also selects by something that we do not know of a packet, such as TOS. */
};

/* These are false for a family other than IPv4 and IPv6. */
bool dps_route_parse(const struct nlmsghdr *message, struct dps_route *route);
bool dps_policy_rule_parse(const struct nlmsghdr *message, struct dps_policy_rule *rule);

/* The address in 'attr', as a prefix of full length.  It is all zeros if 'attr' is NULL. */
struct dps_prefix dps_prefix_of(const struct nlattr *attr, int family);

static inline size_t dps_address_bytes(int family)
{
    return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static inline const char *dps_family_name(int family)
{
    return family == AF_INET ? "ipv4" : "ipv6";
}

bool dps_prefix_covers(const struct dps_prefix *prefix, const struct in6_addr *address);

struct dps_route_text {
    char text[256];
};

/* Empty for family 0. */
struct dps_route_text dps_address_text(int family, const struct in6_addr *address);

/* "10.9.0.0/16", or "default". */
struct dps_route_text dps_prefix_text(const struct dps_prefix *prefix);

/* "main", or a number. */
struct dps_route_text dps_route_table_text(uint32_t table);

/* "blackhole", "unreachable", "prohibit" or "throw"; empty for other types of route. */
const char *dps_route_type_name(int type);

/* "10.9.0.0/16 via 10.0.2.2 dev east".  The socket is asked for the name of the interface. */
struct dps_route_text dps_route_text(const struct dps_route *route,
                                     const struct dps_netlink *netlink);

/* "100: from 10.0.1.1/32 prohibit". */
struct dps_route_text dps_policy_rule_text(const struct dps_policy_rule *rule);
