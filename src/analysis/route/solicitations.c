#include "analysis/route/solicitations.h"

#include <arpa/inet.h>

#include "analysis/losses/flows.h"
#include "analysis/losses/state.h"

/* The multicast group to which IPv6 sends its requests for 'address', or else 'address'. */
static const char *group_of(const char *address, char group[INET6_ADDRSTRLEN])
{
    struct in6_addr target, solicited = { .s6_addr = { 0xff, 2, [11] = 1, 0xff } };
    if (inet_pton(AF_INET6, address, &target) != 1)
        return address;
    memcpy(&solicited.s6_addr[13], &target.s6_addr[13], 3);
    return inet_ntop(AF_INET6, &solicited, group, INET6_ADDRSTRLEN);
}

static bool is_in(const struct dps_analyzer *analyzer, const char *address, const char *near_netns,
                  const char *netns)
{
    struct dps_address_home home;
    return dps_address_find(analyzer, address, near_netns, &home) && !strcmp(home.netns, netns);
}

/* Every host of the segment gets a request, and namespaces that have nothing to do with each other
 * use the same addresses.  So a drop elsewhere counts only at the neighbour or at a bridge, and if
 * the packet's other address, 'asker', is one that no other namespace has.  Link-local addresses
 * are not recorded, so with one of those it is the neighbour's that must be unique. */
static bool is_on_the_way(const struct dps_analyzer *analyzer, struct dps_solicitation question,
                          const struct dps_lost_flow *flow, const char *netns, const char *asker)
{
    if (!strcmp(netns, question.netns))
        return !strcmp(flow->interface, question.interface);
    if (dps_slice_starts(dps_slice_of(asker), "fe80:"))
        return is_in(analyzer, question.address, NULL, netns);
    return is_in(analyzer, asker, NULL, question.netns) &&
           (is_in(analyzer, question.address, netns, netns) || !strcmp(flow->stage, "forward"));
}

bool dps_solicitation_find_drop(const struct dps_analyzer *analyzer,
                                struct dps_solicitation question,
                                struct dps_solicitation_drop *drop)
{
    const struct dps_losses *losses = dps_analysis_state(analyzer, &dps_losses_analysis);
    char buffer[INET6_ADDRSTRLEN];
    const char *group = group_of(question.address, buffer);
    bool is_arp = group == question.address;
    double most = 0;
    DPS_EACH (entry, dps_losses_flows(losses)) {
        if ((*entry)->total[0] <= most ||
            !dps_ledger_is(*entry, is_arp ? "protocol" : "message", is_arp ? "arp" : "discovery"))
            continue;
        const struct dps_loss *loss = &losses->causes.at[dps_flow_loss_index(*entry)];
        const char *netns = dps_loss_netns(losses, loss);
        struct dps_lost_flow flow = dps_lost_flow_of(*entry);
        bool is_answer = !strcmp(flow.source, question.address);

        /* A link that comes up asks for its own address, and has none to send from. */
        if (!netns || !loss->cause->key || is_answer == !strcmp(flow.destination, group) ||
            !strcmp(flow.source, is_arp ? "0.0.0.0" : "::") ||
            (is_answer && dps_slice_starts(dps_slice_of(flow.destination), "ff")) ||
            !is_on_the_way(analyzer, question, &flow, netns,
                           is_answer ? flow.destination : flow.source))
            continue;
        most = flow.packets;
        *drop = (struct dps_solicitation_drop){ loss->cause, { netns, flow.interface }, is_answer };
    }
    return most > 0;
}
