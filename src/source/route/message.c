#include "source/route/message.h"

#include <linux/fib_rules.h>
#include <stdarg.h>
#include <stdio.h>

struct dps_prefix dps_prefix_of(const struct nlattr *attr, int family)
{
    struct dps_prefix prefix = { 0 };
    if (attr) {
        prefix.family = (uint8_t)family;
        prefix.length = (uint8_t)(8 * dps_address_bytes(family));
        dps_netlink_copy_bytes(&prefix.address, dps_address_bytes(family), attr);
    }
    return prefix;
}

/* The headers of routes and of rules have the same size. */
static const struct nlattr *attribute(const struct nlmsghdr *message, uint16_t type)
{
    return dps_netlink_attr(message, sizeof(struct rtmsg), type);
}

static struct dps_prefix prefix_in(const struct nlmsghdr *message, uint16_t type, uint8_t family,
                                   uint8_t length)
{
    struct dps_prefix prefix = dps_prefix_of(attribute(message, type), family);
    prefix.family = family;
    prefix.length = DPS_MIN(length, prefix.length);
    return prefix;
}

bool dps_route_parse(const struct nlmsghdr *message, struct dps_route *route)
{
    const struct rtmsg *header = mnl_nlmsg_get_payload(message);
    if (header->rtm_family != AF_INET && header->rtm_family != AF_INET6)
        return false;
    *route = (struct dps_route){
        .to = prefix_in(message, RTA_DST, header->rtm_family, header->rtm_dst_len),
        .gateway = dps_prefix_of(attribute(message, RTA_GATEWAY), header->rtm_family),
        .table = dps_netlink_number(attribute(message, RTA_TABLE), header->rtm_table),
        .mtu = dps_netlink_number(dps_netlink_nested(attribute(message, RTA_METRICS), RTAX_MTU), 0),
        .ifindex = (int)dps_netlink_number(attribute(message, RTA_OIF), 0),
        .type = header->rtm_type,
        .is_cached = header->rtm_flags & RTM_F_CLONED,
    };

    /* An IPv4 route may have an IPv6 gateway. */
    struct __attribute__((packed)) {
        uint16_t family;
        struct in6_addr address;
    } via = { 0 };
    dps_netlink_copy(&via, attribute(message, RTA_VIA));
    if (via.family == AF_INET6)
        route->gateway = (struct dps_prefix){ via.address, AF_INET6, 128 };
    return true;
}

bool dps_policy_rule_parse(const struct nlmsghdr *message, struct dps_policy_rule *rule)
{
    const struct fib_rule_hdr *header = mnl_nlmsg_get_payload(message);
    if (header->family != AF_INET && header->family != AF_INET6)
        return false;
    *rule = (struct dps_policy_rule){
        .from = prefix_in(message, FRA_SRC, header->family, header->src_len),
        .to = prefix_in(message, FRA_DST, header->family, header->dst_len),
        .priority = dps_netlink_number(attribute(message, FRA_PRIORITY), 0),
        .table = dps_netlink_number(attribute(message, FRA_TABLE), header->table),
        .target = dps_netlink_number(attribute(message, FRA_GOTO), 0),
        .mark = dps_netlink_number(attribute(message, FRA_FWMARK), 0),
        .mark_mask = dps_netlink_number(attribute(message, FRA_FWMASK), 0),
        .action = header->action,
        .protocol = (uint8_t)dps_netlink_number(attribute(message, FRA_IP_PROTO), 0),
        .is_inverted = header->flags & FIB_RULE_INVERT,
        .asks_more = header->tos || attribute(message, FRA_UID_RANGE) ||
                     attribute(message, FRA_TUN_ID) || attribute(message, FRA_L3MDEV),
    };
    dps_netlink_copy_bytes(rule->source_ports, sizeof rule->source_ports,
                           attribute(message, FRA_SPORT_RANGE));
    dps_netlink_copy_bytes(rule->ports, sizeof rule->ports, attribute(message, FRA_DPORT_RANGE));
    dps_netlink_copy_bytes(rule->in.text, IF_NAMESIZE - 1, attribute(message, FRA_IIFNAME));
    dps_netlink_copy_bytes(rule->out.text, IF_NAMESIZE - 1, attribute(message, FRA_OIFNAME));
    return true;
}

bool dps_prefix_covers(const struct dps_prefix *prefix, const struct in6_addr *address)
{
    size_t n_bytes = prefix->length / 8, n_bits = prefix->length % 8;
    return !memcmp(&prefix->address, address, n_bytes) &&
           (!n_bits ||
            !((prefix->address.s6_addr[n_bytes] ^ address->s6_addr[n_bytes]) >> (8 - n_bits)));
}

/* Appends a word, or several. */
DPS_PRINTF(2, 3) static void say(struct dps_route_text *out, const char *format, ...)
{
    size_t len = strlen(out->text);
    if (len && len < sizeof out->text - 1)
        out->text[len++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->text + len, sizeof out->text - len, format, arguments);
    va_end(arguments);
}

struct dps_route_text dps_address_text(int family, const struct in6_addr *address)
{
    struct dps_route_text out = { 0 };
    if (family)
        inet_ntop(family, address, out.text, sizeof out.text);
    return out;
}

struct dps_route_text dps_prefix_text(const struct dps_prefix *prefix)
{
    struct dps_route_text out = { 0 };
    if (prefix->length)
        say(&out, "%s/%u", dps_address_text(prefix->family, &prefix->address).text, prefix->length);
    else
        say(&out, "default");
    return out;
}

struct dps_route_text dps_route_table_text(uint32_t table)
{
    struct dps_route_text out = { 0 };
    if (table == RT_TABLE_MAIN)
        say(&out, "main");
    else
        say(&out, "%u", table);
    return out;
}

const char *dps_route_type_name(int type)
{
    return type == RTN_BLACKHOLE     ? "blackhole"
           : type == RTN_UNREACHABLE ? "unreachable"
           : type == RTN_PROHIBIT    ? "prohibit"
           : type == RTN_THROW       ? "throw"
                                     : "";
}

struct dps_route_text dps_route_text(const struct dps_route *route,
                                     const struct dps_netlink *netlink)
{
    struct dps_route_text out = { 0 };
    const char *type = dps_route_type_name(route->type);
    say(&out, "%s", type);
    say(&out, "%s", dps_prefix_text(&route->to).text);
    if (route->gateway.family)
        say(&out, "via %s", dps_address_text(route->gateway.family, &route->gateway.address).text);

    /* IPv6 puts the routes that lead nowhere on lo. */
    struct dps_ifname interface = dps_route_ifname(netlink, *type ? 0 : route->ifindex);
    if (*interface.text)
        say(&out, "dev %s", interface.text);
    if (route->table != RT_TABLE_MAIN)
        say(&out, "table %u", route->table);
    if (route->mtu)
        say(&out, "mtu %u", route->mtu);
    return out;
}

static void say_ports(struct dps_route_text *out, const char *word, const uint16_t ports[2])
{
    if (ports[0] != ports[1])
        say(out, "%s %u-%u", word, ports[0], ports[1]);
    else if (ports[0])
        say(out, "%s %u", word, ports[0]);
}

struct dps_route_text dps_policy_rule_text(const struct dps_policy_rule *rule)
{
    struct dps_route_text out = { 0 };
    say(&out, "%u:%s from %s", rule->priority, rule->is_inverted ? " not" : "",
        rule->from.length ? dps_prefix_text(&rule->from).text : "all");
    if (rule->to.length)
        say(&out, "to %s", dps_prefix_text(&rule->to).text);
    if (rule->mark_mask == UINT32_MAX)
        say(&out, "fwmark %#x", rule->mark);
    else if (rule->mark_mask)
        say(&out, "fwmark %#x/%#x", rule->mark, rule->mark_mask);
    if (*rule->in.text)
        say(&out, "iif %s", rule->in.text);
    if (*rule->out.text)
        say(&out, "oif %s", rule->out.text);
    if (rule->protocol)
        say(&out, "ipproto %u", rule->protocol);
    say_ports(&out, "sport", rule->source_ports);
    say_ports(&out, "dport", rule->ports);
    if (rule->asks_more)
        say(&out, "...");
    if (rule->action == FR_ACT_TO_TBL)
        say(&out, "lookup %s", dps_route_table_text(rule->table).text);
    else if (rule->action == FR_ACT_GOTO)
        say(&out, "goto %u", rule->target);
    else /* The actions that reject have the numbers of the types of route. */
        say(&out, "%s", rule->action == FR_ACT_NOP ? "nop" : dps_route_type_name(rule->action));
    return out;
}
