/* Asks the kernel's routing about a flow whose packets were dropped.  A lookup sends nothing, and
 * counts in none of the counters of IP. */
#include <linux/netconf.h>
#include <stdio.h>

#include "render/units.h"
#include "source/route/state.h"

#define MAX_MARKS 8
#define MAX_MAIN_ROUTES 256
#define ROUTES_SHOWN 4
#define REJECTS_SHOWN 8 /* Of each family. */

/* The labels of a row that the flow does not give. */
struct route_answer {
    const char *verdict;
    struct dps_route_text route, table, rule, gateway, setting;
    struct dps_ifname out_interface;
};

static void take_route(void *route, const struct nlmsghdr *message)
{
    dps_route_parse(message, route);
}

/* Looks for the way of a packet that comes in by the flow's 'ifindex', or else is sent from here.
 * With RTM_F_FIB_MATCH the result is the entry of the table, and otherwise one of its next hops. */
static int get_route(struct dps_route_client *client, const struct dps_route_query *query,
                     unsigned flags, struct dps_route *route)
{
    const struct dps_dropped_flow *flow = &query->flow;
    size_t size = dps_address_bytes(flow->family);
    union dps_netlink_request request;
    struct nlmsghdr *message = &request.header;
    struct rtmsg *header = dps_netlink_prepare(&request, RTM_GETROUTE, false, sizeof *header);
    header->rtm_family = flow->family;
    header->rtm_flags = flags;
    header->rtm_dst_len = (uint8_t)(8 * size);
    mnl_attr_put(message, RTA_DST, size, &flow->destination);
    if (!IN6_IS_ADDR_UNSPECIFIED(&flow->source)) {
        header->rtm_src_len = header->rtm_dst_len;
        mnl_attr_put(message, RTA_SRC, size, &flow->source);
    }
    if (flow->ifindex)
        mnl_attr_put_u32(message, RTA_IIF, (uint32_t)flow->ifindex);
    if (flow->out_ifindex)
        mnl_attr_put_u32(message, RTA_OIF, (uint32_t)flow->out_ifindex);
    if (query->mark)
        mnl_attr_put_u32(message, RTA_MARK, query->mark);
    if (flow->protocol == IPPROTO_TCP || flow->protocol == IPPROTO_UDP) {
        mnl_attr_put_u8(message, RTA_IP_PROTO, flow->protocol);
        mnl_attr_put_u16(message, RTA_SPORT, htons(flow->source_port));
        mnl_attr_put_u16(message, RTA_DPORT, htons(flow->destination_port));
    }
    *route = (struct dps_route){ 0 };
    return dps_route_ask(client, &request, 1, take_route, route);
}

/* Fills in where the packet would go. */
static int follow(struct dps_route_visit *visit, const struct dps_route_query *query,
                  struct route_answer *answer)
{
    struct dps_route hop, entry;
    int rc = get_route(visit->client, query, 0, &hop);
    if (rc)
        return rc;
    answer->gateway = dps_address_text(hop.gateway.family, &hop.gateway.address);
    answer->out_interface = dps_route_visit_ifname(visit, hop.ifindex);
    if (!get_route(visit->client, query, RTM_F_FIB_MATCH, &entry)) {
        entry.mtu = hop.mtu ?: entry.mtu;
        answer->route = dps_route_text(&entry, &visit->client->netlink);
        answer->table = dps_route_table_text(entry.table);
    }
    return 0;
}

static struct dps_route_query query_of(const struct dps_dropped_flow *flow,
                                       const struct in6_addr *to)
{
    return (struct dps_route_query){ { .family = flow->family, .destination = *to } };
}

static bool is_local(struct dps_route_visit *visit, const struct dps_dropped_flow *flow,
                     const struct in6_addr *address)
{
    struct dps_route route;
    struct dps_route_query query = query_of(flow, address);
    return !get_route(visit->client, &query, 0, &route) && route.type == RTN_LOCAL;
}

struct wanted_setting {
    uint16_t type;
    int value;
};

static void take_setting(void *context, const struct nlmsghdr *message)
{
    struct wanted_setting *setting = context;
    setting->value = (int)dps_netlink_number(
        dps_netlink_attr(message, sizeof(struct netconfmsg), setting->type), UINT32_MAX);
}

/* Returns -1 if it is unknown. */
static int get_setting(struct dps_route_visit *visit, int family, int ifindex, uint16_t type)
{
    struct wanted_setting setting = { type, -1 };
    union dps_netlink_request request;
    struct netconfmsg *header =
        dps_netlink_prepare(&request, RTM_GETNETCONF, false, sizeof *header);
    header->ncm_family = (uint8_t)family;
    mnl_attr_put_u32(&request.header, NETCONFA_IFINDEX, (uint32_t)ifindex);
    dps_route_ask(visit->client, &request, 1, take_setting, &setting);
    return setting.value;
}

/* Appends a setting as sysctl spells it, with a slash for a dot in the name of a link. */
static void put_setting(struct dps_route_visit *visit, struct dps_route_text *out, int family,
                        int ifindex, const char *name, int value)
{
    struct dps_ifname interface = dps_route_visit_ifname(visit, DPS_MAX(ifindex, 0));
    for (char *dot; (dot = strchr(interface.text, '.'));)
        *dot = '/';
    size_t len = strlen(out->text);
    snprintf(out->text + len, sizeof out->text - len, "%snet.%s.conf.%s.%s=%d", len ? " and " : "",
             dps_family_name(family), ifindex > 0 ? interface.text : "all", name, value);
}

/* IPv4 heeds the setting of the link that a packet comes in by, and IPv6 only that of all. */
static void ask_forwarding(struct dps_route_visit *visit, const struct dps_dropped_flow *flow,
                           struct route_answer *answer)
{
    int ifindex = flow->family == AF_INET ? flow->ifindex : NETCONFA_IFINDEX_ALL;
    if (get_setting(visit, flow->family, ifindex, NETCONFA_FORWARDING) != 0)
        return;
    answer->verdict = "forwarding_off";
    if (flow->family == AF_INET &&
        !get_setting(visit, AF_INET, NETCONFA_IFINDEX_ALL, NETCONFA_FORWARDING))
        snprintf(answer->setting.text, sizeof answer->setting.text, "net.ipv4.ip_forward=0");
    else
        put_setting(visit, &answer->setting, flow->family, ifindex, "forwarding", 0);
}

/* The mark of the dropped packets is unknown.  If they have a route without one, this tries those
 * that the rules ask for. */
static int try_marks(struct dps_route_visit *visit, struct dps_rejects *rejects,
                     struct dps_route_query *query)
{
    size_t n_tried = 0;
    DPS_EACH (rule, dps_rejects_rules(rejects, visit->client, query->flow.family)) {
        struct dps_route route;
        query->mark = rule->mark;
        int rc =
            rule->mark && n_tried++ < MAX_MARKS ? get_route(visit->client, query, 0, &route) : 0;
        if (rc)
            return rc;
    }
    return 0;
}

static void ask_route(struct dps_route_visit *visit, const struct dps_dropped_flow *flow,
                      struct route_answer *answer)
{
    struct dps_rejects *rejects = &visit->state->rejects[flow->family == AF_INET6];
    struct dps_route_query query = { *flow };
    query.flow.out_ifindex = 0;
    if (is_local(visit, flow, &flow->source))
        query.flow.ifindex = 0;
    struct dps_route route;
    int rc = get_route(visit->client, &query, 0, &route) ?: try_marks(visit, rejects, &query);
    if (rc != -ENETUNREACH && !dps_reject_type(rc))
        return;

    /* Without forwarding, IPv4 gives this error whatever the routes are. */
    if (rc == -EHOSTUNREACH && flow->family == AF_INET && query.flow.ifindex)
        ask_forwarding(visit, flow, answer);
    if (answer->verdict)
        return;

    struct dps_rejection by = dps_rejects_find(rejects, visit->client, &query, rc);
    answer->verdict = dps_reject_type(rc) ? dps_route_type_name(dps_reject_type(rc)) : "no_route";
    if (by.route) {
        answer->route = dps_route_text(by.route, &visit->client->netlink);
        answer->table = dps_route_table_text(by.route->table);
    }
    if (by.rule && (!by.route || by.route->table != RT_TABLE_MAIN))
        answer->rule = dps_policy_rule_text(by.rule);
}

/* The filter routes an answer to the packet: from its destination, and if that is not ours, as if
 * it had come in by the link that leads there.  The flow itself is not looked up, for that would be
 * logged as one more martian. */
static void ask_way_back(struct dps_route_visit *visit, const struct dps_dropped_flow *flow,
                         struct route_answer *answer)
{
    struct dps_route onward;
    struct dps_route_query there = query_of(flow, &flow->destination);
    struct dps_route_query plain = query_of(flow, &flow->source), back = plain;
    back.flow.source = flow->destination;
    if (!get_route(visit->client, &there, 0, &onward) && onward.type == RTN_UNICAST)
        back.flow.ifindex = onward.ifindex;
    int rc = follow(visit, &back, answer) ? follow(visit, &plain, answer) : 0;
    if (rc && rc != -ENETUNREACH && !dps_reject_type(rc))
        return;
    answer->verdict = "reverse_path";

    /* The higher of the two holds. */
    int of_all = get_setting(visit, AF_INET, NETCONFA_IFINDEX_ALL, NETCONFA_RP_FILTER);
    int of_link = get_setting(visit, AF_INET, flow->ifindex, NETCONFA_RP_FILTER);
    if (of_all > 0 && of_all >= of_link)
        put_setting(visit, &answer->setting, AF_INET, NETCONFA_IFINDEX_ALL, "rp_filter", of_all);
    if (of_link > 0 && of_link >= of_all)
        put_setting(visit, &answer->setting, AF_INET, flow->ifindex, "rp_filter", of_link);
}

/* The input interface is no longer known when a packet is on its way out, so a rule that asks for
 * a foreign source is missed.  The output interface tells whether the answer is that of the packet.
 */
static void ask_next_hop(struct dps_route_visit *visit, const struct dps_dropped_flow *flow,
                         struct route_answer *answer)
{
    struct dps_route_query query = { *flow };
    query.flow.ifindex = 0;
    query.flow.out_ifindex = !strcmp(flow->cause, "neighbour") ? flow->ifindex : flow->out_ifindex;
    if (flow->family == AF_INET && !is_local(visit, flow, &flow->source))
        query.flow.source = in6addr_any;
    if (!follow(visit, &query, answer) && *answer->route.text)
        answer->verdict = "routed";
}

static void note_answer(struct dps_route_visit *visit, const struct dps_dropped_flow *flow,
                        const struct route_answer *answer)
{
    struct dps_route_text source = dps_address_text(flow->family, &flow->source);
    struct dps_route_text destination = dps_address_text(flow->family, &flow->destination);
    struct dps_human port = dps_human_printf("%.0u", flow->destination_port);
    struct dps_ifname interface = dps_route_visit_ifname(visit, flow->ifindex);
    const char *labels[] = {
        visit->netns->label, source.text,          destination.text,           port.text,
        interface.text,      answer->verdict,      answer->route.text,         answer->table.text,
        answer->rule.text,   answer->gateway.text, answer->out_interface.text, answer->setting.text,
    };
    dps_keyed_set(&visit->state->rows[DPS_ROUTE_LOOKUPS], labels, 0, 1);
}

/* This is a second answer.  The kernel's reason for the drop tells an analysis which one holds. */
static void note_deleted_route(struct dps_route_visit *visit, const struct dps_dropped_flow *flow)
{
    const struct dps_route_netns *state = visit->state;
    const struct dps_route *best = NULL;
    DPS_EACH (route, &state->deleted) {
        if (route->to.family == flow->family && dps_prefix_covers(&route->to, &flow->destination) &&
            (!best || route->to.length > best->to.length))
            best = route;
    }
    if (best && visit->sample->time_ns - state->deleted_ns <= DPS_ROUTE_ANSWERS_NS)
        note_answer(visit, flow,
                    &(struct route_answer){ dps_route_type_name(best->type),
                                            dps_route_text(best, &visit->client->netlink),
                                            dps_route_table_text(best->table) });
}

void dps_route_look_up(struct dps_route_visit *visit, const struct dps_dropped_flow *flow)
{
    struct route_answer answer = { 0 };
    if (!strcmp(flow->cause, "no_route"))
        ask_route(visit, flow, &answer);
    else if (!strcmp(flow->cause, "forwarding"))
        ask_forwarding(visit, flow, &answer);
    else if (!strcmp(flow->cause, "reverse_path"))
        ask_way_back(visit, flow, &answer);
    else
        ask_next_hop(visit, flow, &answer);
    if (answer.verdict)
        note_answer(visit, flow, &answer);
    if (!strcmp(flow->cause, "no_route"))
        note_deleted_route(visit, flow);
}

/* A local sender gets an error from such a route, and no packet is made that could be counted. */
void dps_route_read_rejects(struct dps_route_visit *visit, int family)
{
    struct dps_rejects *rejects = &visit->state->rejects[family == AF_INET6];
    dps_rejects_dump(rejects, visit->client, family);
    size_t n_shown = 0;
    DPS_EACH (route, &rejects->routes) {
        if (route->to.family != family || n_shown++ >= REJECTS_SHOWN)
            continue;
        struct dps_route_text text = dps_route_text(route, &visit->client->netlink);
        struct dps_route_text table = dps_route_table_text(route->table);
        const char *labels[] = { visit->netns->label, text.text, table.text };
        dps_keyed_set(&visit->state->rows[DPS_ROUTE_REJECTS], labels, 0, 1);
    }
}

struct main_table {
    struct dps_route_visit *visit;
    int family;
    size_t n_routes;
    struct dps_buf routes;
    struct dps_route_text fallback;
};

static void take_main_route(void *context, const struct nlmsghdr *message)
{
    struct main_table *table = context;
    struct dps_route route;
    if (!dps_route_parse(message, &route) || route.to.family != table->family ||
        (table->family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&route.to.address)))
        return;
    const struct dps_netlink *netlink = &table->visit->client->netlink;
    if (!route.to.length && !*table->fallback.text)
        table->fallback = dps_route_text(&route, netlink);
    if (table->n_routes++ < ROUTES_SHOWN)
        dps_buf_printf(&table->routes, "%s%s", table->routes.len ? ", " : "",
                       dps_route_text(&route, netlink).text);
}

void dps_route_read_main_table(struct dps_route_visit *visit, int family)
{
    struct main_table table = { visit, family };
    union dps_netlink_request request;
    struct rtmsg *header = dps_netlink_prepare(&request, RTM_GETROUTE, true, sizeof *header);
    header->rtm_family = (uint8_t)family;
    header->rtm_table = RT_TABLE_MAIN;
    int rc = dps_route_ask(visit->client, &request, MAX_MAIN_ROUTES, take_main_route, &table);

    /* The table does not exist until it has had a route. */
    bool is_whole = !rc || rc == -ENOENT;
    if (is_whole)
        dps_put_more(&table.routes, table.n_routes, ROUTES_SHOWN);
    else
        dps_buf_puts(&table.routes, " and many more");
    const char *labels[] = { visit->netns->label, dps_family_name(family),
                             *table.fallback.text || !is_whole ? table.fallback.text : "none",
                             dps_buf_str(&table.routes) };
    if (is_whole || rc == -E2BIG)
        dps_keyed_set(&visit->state->rows[DPS_ROUTE_MAIN_TABLES], labels, 0, 1);
    dps_buf_free(&table.routes);
}
