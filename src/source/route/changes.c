/* Addresses, routes, rules and settings that change, as events. */
#include <linux/fib_rules.h>
#include <linux/netconf.h>
#include <linux/sock_diag.h>
#include <stdarg.h>
#include <stdio.h>

#include "render/units.h"
#include "source/route/state.h"

/* In a second.  A routing daemon that starts adds a million routes. */
#define MAX_TOLD_OF_NETNS 20
#define MAX_TOLD 200

#define MAX_DELETED 64

#define GROUP(name) (1U << (RTNLGRP_##name - 1))

const unsigned dps_route_groups = GROUP(IPV4_IFADDR) | GROUP(IPV4_ROUTE) | GROUP(IPV4_RULE) |
                                  GROUP(IPV4_NETCONF) | GROUP(IPV6_IFADDR) | GROUP(IPV6_ROUTE) |
                                  GROUP(IPV6_RULE) | GROUP(IPV6_NETCONF);

struct route_news {
    struct dps_route_visit *visit;
    struct dps_change_budget *budget;
    uint64_t n_untold;
    bool alters_lookups, alters_rejects;
};

static bool has_room(struct dps_change_budget *budget, int64_t now_ns, unsigned limit)
{
    if (now_ns - budget->second_ns >= DPS_SECOND)
        *budget = (struct dps_change_budget){ now_ns };
    return budget->n_told < limit;
}

/* Counts the change, and returns whether it is to have an event of its own. */
static bool admit(struct route_news *news)
{
    struct dps_change_budget *own = &news->visit->state->budget;
    int64_t now_ns = news->visit->sample->time_ns;
    news->alters_lookups = true;
    if (!has_room(own, now_ns, MAX_TOLD_OF_NETNS) || !has_room(news->budget, now_ns, MAX_TOLD)) {
        news->n_untold++;
        return false;
    }
    own->n_told++;
    news->budget->n_told++;
    return true;
}

DPS_PRINTF(4, 5)
static void tell(struct route_news *news, const char *type, const char *interface,
                 const char *format, ...)
{
    struct dps_sample *sample = news->visit->sample;
    va_list arguments;
    va_start(arguments, format);
    dps_event_end(&sample->events,
                  dps_event_vbegin_change(&sample->events, type, sample->time_ns,
                                          news->visit->netns->label, interface, format, arguments));
    va_end(arguments);
}

static void hear_of_address(struct route_news *news, const struct nlmsghdr *message)
{
    struct dps_route_visit *visit = news->visit;
    struct dps_interface_address address;
    bool is_added = message->nlmsg_type == RTM_NEWADDR;
    if (!dps_route_parse_address(visit, message, &address))
        return;

    /* An address is announced again whenever its lifetime is renewed. */
    if (is_added && !dps_route_note_address(visit, message) && !visit->state->are_addresses_stale)
        return;
    visit->state->are_addresses_stale |= !is_added;
    const char *interface = address.interface.text;
    if (admit(news))
        tell(news, is_added ? "address.add" : "address.delete", interface, "address %s was %s %s",
             dps_prefix_text(&address.prefix).text, is_added ? "added to" : "removed from",
             *interface ? interface : "a deleted link");
}

static void remember_deleted(struct dps_route_netns *state, const struct dps_route *route,
                             int64_t now_ns)
{
    if (now_ns - state->deleted_ns > DPS_ROUTE_ANSWERS_NS || state->deleted.n == MAX_DELETED)
        state->deleted.n = 0;
    state->deleted_ns = now_ns;
    (void)dps_array_push(&state->deleted, *route);
}

static void hear_of_route(struct route_news *news, const struct nlmsghdr *message)
{
    struct dps_route route;
    if (!dps_route_parse(message, &route) || route.is_cached || route.table == RT_TABLE_LOCAL ||
        (route.to.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&route.to.address)))
        return;
    bool is_replaced = message->nlmsg_flags & NLM_F_REPLACE;
    bool is_added = message->nlmsg_type == RTM_NEWROUTE;
    bool is_reject = *dps_route_type_name(route.type);
    news->alters_rejects |= is_reject || is_replaced;
    if (is_reject && !is_added && route.type != RTN_THROW && route.table == RT_TABLE_MAIN)
        remember_deleted(news->visit->state, &route, news->visit->sample->time_ns);
    if (!admit(news))
        return;
    const struct dps_netlink *netlink = &news->visit->state->listener;
    tell(news, is_added ? "route.add" : "route.delete",
         dps_route_ifname(netlink, is_reject ? 0 : route.ifindex).text, "route %s was %s",
         dps_route_text(&route, netlink).text,
         !is_added     ? "deleted"
         : is_replaced ? "put in place of another"
                       : "added");
}

static void hear_of_rule(struct route_news *news, const struct nlmsghdr *message)
{
    struct dps_policy_rule rule;
    bool is_added = message->nlmsg_type == RTM_NEWRULE;
    if (!dps_policy_rule_parse(message, &rule))
        return;
    news->alters_rejects = true;
    if (admit(news))
        tell(news, is_added ? "rule.add" : "rule.delete", "", "routing rule %s was %s",
             dps_policy_rule_text(&rule).text, is_added ? "added" : "deleted");
}

static void hear_of_setting(struct route_news *news, const struct nlmsghdr *message)
{
    const struct netconfmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *forwarding =
        dps_netlink_attr(message, sizeof *header, NETCONFA_FORWARDING);
    const struct nlattr *filter = dps_netlink_attr(message, sizeof *header, NETCONFA_RP_FILTER);
    int ifindex =
        (int)dps_netlink_number(dps_netlink_attr(message, sizeof *header, NETCONFA_IFINDEX),
                                (uint32_t)NETCONFA_IFINDEX_DEFAULT);

    /* A new link announces all of its settings at once. */
    if (ifindex == NETCONFA_IFINDEX_DEFAULT || (!forwarding && !filter) ||
        dps_netlink_attr(message, sizeof *header, NETCONFA_PROXY_NEIGH) || !admit(news))
        return;
    struct dps_ifname interface = dps_route_visit_ifname(news->visit, DPS_MAX(ifindex, 0));
    tell(news, "route.setting", interface.text, "net.%s.conf.%s.%s was set to %u",
         dps_family_name(header->ncm_family), ifindex > 0 ? interface.text : "all",
         filter ? "rp_filter" : "forwarding",
         (unsigned)dps_netlink_number(filter ?: forwarding, 0));
}

static void hear(void *news, const struct nlmsghdr *message)
{
    uint16_t type = message->nlmsg_type;
    if (type == RTM_NEWADDR || type == RTM_DELADDR)
        hear_of_address(news, message);
    else if (type == RTM_NEWROUTE || type == RTM_DELROUTE)
        hear_of_route(news, message);
    else if (type == RTM_NEWRULE || type == RTM_DELRULE)
        hear_of_rule(news, message);
    else if (type == RTM_NEWNETCONF)
        hear_of_setting(news, message);
}

/* The notifications that have been lost since the call before. */
static uint32_t count_overruns(struct dps_route_netns *state)
{
    uint32_t memory[SK_MEMINFO_VARS], before = state->n_overruns;
    socklen_t size = sizeof memory;
    if (!getsockopt(mnl_socket_get_fd(state->listener.socket), SOL_SOCKET, SO_MEMINFO, memory,
                    &size))
        state->n_overruns = memory[SK_MEMINFO_DROPS];
    return state->n_overruns - before;
}

void dps_route_read_changes(struct dps_route_visit *visit, struct dps_change_budget *budget)
{
    struct dps_route_netns *state = visit->state;
    struct route_news news = { visit, budget };
    dps_netlink_drain(&state->listener, hear, &news);
    state->has_notifications = false;

    uint32_t n_lost = count_overruns(state);
    state->are_addresses_stale |= n_lost > 0;
    if (news.alters_lookups || n_lost)
        dps_intern_free(&state->asked);
    for (size_t i = 0; (news.alters_rejects || n_lost) && i < DPS_COUNT(state->rejects); i++)
        dps_rejects_forget(&state->rejects[i]);

    uint64_t n_more = news.n_untold + n_lost;
    if (!n_more)
        return;
    char change[128];
    snprintf(change, sizeof change, "%s more change%s of routes, rules or addresses",
             dps_human_exact(n_more).text, dps_plural(n_more));
    struct dps_buf *events = &visit->sample->events;
    size_t start = dps_event_begin_change(events, "route.more_changes", visit->sample->time_ns,
                                          visit->netns->label, "", change);
    dps_event_uint(events, "count", n_more);
    dps_event_end(events, start);
}
