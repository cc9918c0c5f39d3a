#include "source/route/rejects.h"

#include <linux/fib_rules.h>

#include "base/clock.h"

#define MAX_RULES 4096
#define MAX_ROUTES 32768 /* Of one type. */

/* The kernel walks all routes to find those of one type, and an older one holds the RTNL lock
 * meanwhile.  With a full table that takes tens of milliseconds, so it gets 2% of the time. */
#define REST_FACTOR 50
#define CHEAP_NS (5 * DPS_MS)

static void add_rule(void *context, const struct nlmsghdr *message)
{
    struct dps_rejects *rejects = context;
    struct dps_policy_rule rule;
    if (dps_policy_rule_parse(message, &rule))
        rejects->is_partial |= !dps_array_push(&rejects->rules, rule);
}

static void add_route(void *context, const struct nlmsghdr *message)
{
    struct dps_rejects *rejects = context;
    struct dps_route route;
    if (dps_route_parse(message, &route))
        rejects->is_partial |= !dps_array_push(&rejects->routes, route);
}

const dps_policy_rules *dps_rejects_rules(struct dps_rejects *rejects,
                                          struct dps_route_client *client, int family)
{
    if (rejects->dumped & 1)
        return &rejects->rules;
    rejects->dumped |= 1;
    union dps_netlink_request request;
    struct fib_rule_hdr *header = dps_netlink_prepare(&request, RTM_GETRULE, true, sizeof *header);
    header->family = (uint8_t)family;
    int rc = dps_route_ask(client, &request, MAX_RULES, add_rule, rejects);
    rejects->is_partial |= rc == -E2BIG;

    /* A kernel without policy routing has only the main table. */
    if (!rejects->rules.n)
        (void)dps_array_push(&rejects->rules, (struct dps_policy_rule){ .action = FR_ACT_TO_TBL,
                                                                        .table = RT_TABLE_MAIN });
    return &rejects->rules;
}

static void dump_routes(struct dps_rejects *rejects, struct dps_route_client *client, int family,
                        uint8_t type)
{
    if (rejects->dumped & DPS_BIT(type))
        return;
    if (dps_now_ns() < rejects->resume_ns) {
        rejects->is_partial = true;
        return;
    }
    rejects->dumped |= DPS_BIT(type);
    union dps_netlink_request request;
    struct rtmsg *header = dps_netlink_prepare(&request, RTM_GETROUTE, true, sizeof *header);
    header->rtm_family = (uint8_t)family;
    header->rtm_type = type;
    int64_t start_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    rejects->is_partial |= dps_route_ask(client, &request, MAX_ROUTES, add_route, rejects) != 0;
    int64_t cost_ns = dps_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    if (cost_ns > CHEAP_NS)
        rejects->resume_ns = dps_now_ns() + REST_FACTOR * cost_ns;
}

void dps_rejects_dump(struct dps_rejects *rejects, struct dps_route_client *client, int family)
{
    for (int type = RTN_BLACKHOLE; type <= RTN_PROHIBIT; type++)
        dump_routes(rejects, client, family, (uint8_t)type);
}

static bool is_in_range(const uint16_t range[2], uint16_t port)
{
    return !range[1] || (port >= range[0] && port <= range[1]);
}

/* The lookup has had no TOS and no output interface, so the rules that ask for one did not apply.
 */
static bool selects(const struct dps_policy_rule *rule, const struct dps_route_query *query,
                    const char *in_interface)
{
    const struct dps_dropped_flow *flow = &query->flow;
    bool matches = !rule->asks_more && !*rule->out.text &&
                   dps_prefix_covers(&rule->from, &flow->source) &&
                   dps_prefix_covers(&rule->to, &flow->destination) &&
                   !((rule->mark ^ query->mark) & rule->mark_mask) &&
                   (!*rule->in.text || !strcmp(rule->in.text, in_interface)) &&
                   (!rule->protocol || rule->protocol == flow->protocol) &&
                   is_in_range(rule->source_ports, flow->source_port) &&
                   is_in_range(rule->ports, flow->destination_port);
    return matches != rule->is_inverted;
}

static const struct dps_route *longest_match(const struct dps_rejects *rejects, uint32_t table,
                                             uint8_t type, const struct in6_addr *address)
{
    const struct dps_route *best = NULL;
    DPS_EACH (route, &rejects->routes) {
        if (route->table == table && route->type == type &&
            (!best || route->to.length > best->to.length) && dps_prefix_covers(&route->to, address))
            best = route;
    }
    return best;
}

uint8_t dps_reject_type(int error)
{
    return error == -EINVAL         ? RTN_BLACKHOLE
           : error == -EHOSTUNREACH ? RTN_UNREACHABLE
           : error == -EACCES       ? RTN_PROHIBIT
                                    : RTN_UNSPEC;
}

struct dps_rejection dps_rejects_find(struct dps_rejects *rejects, struct dps_route_client *client,
                                      const struct dps_route_query *query, int error)
{
    /* A rule that says "unreachable" gives the error of a missing route, unlike such a route. */
    uint8_t type = dps_reject_type(error);
    uint8_t action = error == -ENETUNREACH     ? FR_ACT_UNREACHABLE
                     : type == RTN_UNREACHABLE ? FR_ACT_UNSPEC
                                               : type;
    struct dps_ifname in = dps_route_ifname(&client->netlink, query->flow.ifindex);
    const dps_policy_rules *rules = dps_rejects_rules(rejects, client, query->flow.family);
    if (type)
        dump_routes(rejects, client, query->flow.family, type);

    uint32_t next_priority = 0;
    DPS_EACH (rule, rules) {
        if (rule->priority < next_priority || !selects(rule, query, *in.text ? in.text : "lo"))
            continue;
        if (rule->action == FR_ACT_GOTO) {
            next_priority = rule->target;
        } else if (rule->action == FR_ACT_TO_TBL) {
            const struct dps_route *route =
                longest_match(rejects, rule->table, type, &query->flow.destination);
            if (route)
                return (struct dps_rejection){ rule, route };
        } else if (rule->action == action && !rejects->is_partial) {
            return (struct dps_rejection){ rule };
        }
    }
    return (struct dps_rejection){ 0 };
}

void dps_rejects_forget(struct dps_rejects *rejects)
{
    dps_array_free(&rejects->rules);
    dps_array_free(&rejects->routes);
    rejects->dumped = 0;
    rejects->is_partial = false;
}
