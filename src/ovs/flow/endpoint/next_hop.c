/* Finds the neighbour to which the sender would hand the packet: the destination itself, if that is
 * in its subnet, or else a gateway. */
#include "ovs/flow/endpoint/plan.h"
#include "ovs/flow/endpoint/services.h"

#define GIVE_MAC "add dl_dst=MAC"
#define ANTREA_GATEWAY "antrea-gw0"

/* Why a router would be the gateway, from the weakest reason on.  These add up. */
enum {
    HAS_FAMILY = 1,
    IS_NEXT_TO_TARGET = 2,
    HAS_SOURCE = 4
};

/* Without OVN, nothing tells the networks of one host apart. */
static bool is_neighbour(const struct dps_packet_plan *plan, const struct dps_known_port *port)
{
    return port->datapath == plan->datapath;
}

/* The subnet that the switch's routers, or its other ports, put 'address' in.  NULL for none. */
static const struct dps_address *find_subnet(const struct dps_packet_plan *plan,
                                             const struct dps_address *address)
{
    const struct dps_address *best = NULL;
    DPS_EACH (port, &plan->directory.ports) {
        const struct dps_address *subnet =
            is_neighbour(plan, port) ? dps_find_subnet(dps_port_addresses(port), address) : NULL;
        best = subnet && (!best || subnet->prefix > best->prefix) ? subnet : best;
    }
    return best;
}

static bool has_way_out(const struct dps_packet_plan *plan)
{
    DPS_EACH (port, &plan->directory.ports) {
        if (is_neighbour(plan, port) && dps_port_leads_outside(port))
            return true;
    }
    return false;
}

/* The MAC with which 'port' would answer for 'address', or 0. */
static uint64_t answer_of(const struct dps_packet_plan *plan, const struct dps_known_port *port,
                          const struct dps_address *address)
{
    const struct dps_address *own = dps_find_address(dps_port_addresses(port), address);
    if (!own)
        return port->router_port ? dps_nat_mac(plan->directory.ovn, port, address) : 0;
    const struct dps_known_port *parent =
        dps_find_logical_port(&plan->directory, dps_ovsdb_text(port->binding, "virtual_parent"));
    return parent ? parent->mac : own->mac;
}

/* Sets the MAC of 'next_hop' to that of the neighbour with its address, or to 0. */
static int ask_neighbours(struct dps_packet_plan *plan)
{
    struct dps_address *hop = &plan->next_hop;
    struct dps_candidates best = { 0 };
    DPS_EACH (port, &plan->directory.ports) {
        if (is_neighbour(plan, port) && answer_of(plan, port, hop))
            dps_offer_candidate(&best, port, port == plan->to.port ? 2 : 1);
    }
    if (best.n > 1)
        return dps_reject_candidates(plan, &best, "name one of them, or " GIVE_MAC,
                                     "several ports have the address %s",
                                     dps_format_address(hop).text);
    hop->mac = best.n ? answer_of(plan, best.at[0], hop)
                      : dps_neighbour_mac(&plan->directory, plan->datapath, hop);
    plan->gateway = best.n ? best.at[0]->router_port : NULL;
    return 0;
}

static int rank_router(const struct dps_packet_plan *plan, const struct dps_known_port *port)
{
    const struct dps_known_port *own = port->router_port;
    int rank = 0;
    DPS_EACH (address, &own->addresses)
        rank |= address->bits == plan->to.address.bits ? HAS_FAMILY : 0;
    if (dps_find_subnet(&own->addresses, &plan->from.address))
        rank |= HAS_SOURCE;
    DPS_EACH (other, &plan->directory.ports) {
        if (other->router_port && other->router_port->datapath == own->datapath &&
            (plan->to.port && plan->to.port->datapath
                 ? other->datapath == plan->to.port->datapath
                 : !!dps_find_subnet(&other->router_port->addresses, &plan->to.address)))
            rank |= IS_NEXT_TO_TARGET;
    }
    return rank |
           (dps_nat_mac(plan->directory.ovn, port, &plan->to.address) ? IS_NEXT_TO_TARGET : 0);
}

/* Leaves 'gateway' NULL if there is none. */
static int choose_gateway(struct dps_packet_plan *plan)
{
    struct dps_candidates best = { 0 };
    DPS_EACH (port, &plan->directory.ports) {
        if (is_neighbour(plan, port) && port->router_port)
            dps_offer_candidate(&best, port->router_port, rank_router(plan, port));
        else if (!plan->datapath && port->mac && port != plan->from.port &&
                 !strcmp(port->name, ANTREA_GATEWAY))
            dps_offer_candidate(&best, port, HAS_FAMILY);
    }
    if (best.n > 1)
        return dps_reject_candidates(plan, &best, GIVE_MAC, "%.100s has several gateways",
                                     dps_datapath_name(plan->datapath));
    plan->gateway = best.at[0];
    if (!plan->gateway)
        return 0;
    const struct dps_address *own = dps_find_subnet(&plan->gateway->addresses, &plan->from.address);
    DPS_EACH (address, &plan->gateway->addresses)
        own = own ?: address->bits == plan->to.address.bits ? address : NULL;
    plan->next_hop = own ? *own : (struct dps_address){ 0 };
    plan->next_hop.mac = plan->gateway->mac;
    return 0;
}

/* The router that OVN's DHCP tells the sender of. */
static bool read_dhcp_router(const struct dps_packet_plan *plan, struct dps_address *router)
{
    const struct dps_known_port *port = plan->from.port;
    if (!port || !port->north || plan->to.address.bits != DPS_IPV4_BITS)
        return false;
    const struct dps_ovsdb_row *options = dps_ovsdb_row(
        &plan->directory.ovn->north, "DHCP_Options", dps_ovsdb_text(port->north, "dhcpv4_options"));
    return dps_read_address(dps_slice_of(dps_ovsdb_lookup(options, "options", "router") ?: ""),
                            router);
}

/* What OVN does not know leaves by the physical network, whatever its MAC. */
static int send_outside(struct dps_packet_plan *plan)
{
    plan->next_hop.mac = DPS_MADE_UP_MAC + 1;
    dps_plan_note(plan, "The next hop is outside OVN, so its MAC is made up; dl_dst=MAC sets it.");
    return 0;
}

static bool is_arp(const struct dps_packet_plan *plan)
{
    return plan->words.protocol == DPS_WORD_ARP;
}

static int go_direct(struct dps_packet_plan *plan)
{
    const struct dps_known_port *target = plan->to.port;
    plan->next_hop = plan->to.address;
    if (is_arp(plan))
        return 0;
    if (target && !target->is_on_router && !is_neighbour(plan, target) && target->mac) {
        plan->next_hop.mac = plan->next_hop.mac ?: target->mac;
        if (plan->datapath && target->datapath)
            dps_plan_note(plan, "%.200s is in the sender's subnet, but in another switch, %.200s.",
                          target->name, dps_datapath_name(target->datapath));
        return 0;
    }
    int rc = ask_neighbours(plan);
    plan->next_hop.mac = plan->next_hop.mac ?: target ? target->mac : 0;
    if (!rc && !plan->next_hop.mac && dps_find_balancer(plan->directory.ovn, &plan->to.address))
        rc = choose_gateway(plan);
    if (rc || plan->next_hop.mac)
        return rc;
    if (!plan->is_from_outside && has_way_out(plan))
        return send_outside(plan);
    if (target)
        return dps_plan_reject(plan, GIVE_MAC, "the input has no MAC of %.200s", target->name);
    return dps_plan_reject(
        plan,
        plan->to.address.bits == DPS_IPV4_BITS ? "trace its request with arp, or " GIVE_MAC
                                               : GIVE_MAC,
        "--to: no port has %s, so the sender would find no neighbour with that address",
        dps_format_address(&plan->to.address).text);
}

static int go_by_gateway(struct dps_packet_plan *plan)
{
    int rc = 0;
    if (read_dhcp_router(plan, &plan->next_hop)) {
        if ((rc = ask_neighbours(plan)) || plan->next_hop.mac || is_arp(plan))
            return rc;
        if (has_way_out(plan))
            return send_outside(plan);
        return dps_plan_reject(plan, GIVE_MAC,
                               "DHCP gives %.200s the gateway %s, which no port has",
                               plan->from.port->name, dps_format_address(&plan->next_hop).text);
    }
    if ((rc = choose_gateway(plan)) || plan->gateway)
        return rc;
    if (!plan->is_from_outside && has_way_out(plan))
        return send_outside(plan);
    if (plan->datapath)
        return dps_plan_reject(plan, GIVE_MAC, "%s is not in %.200s, which has no router for it",
                               dps_format_address(&plan->to.address).text,
                               dps_datapath_name(plan->datapath));
    return dps_plan_reject(plan, GIVE_MAC, "the input does not tell the gateway to %s",
                           dps_format_address(&plan->to.address).text);
}

static bool is_on_link(const struct dps_packet_plan *plan)
{
    const struct dps_address *target = &plan->to.address;
    if (dps_is_link_local(target))
        return true;
    /* From afar, it is the physical network's own router that hands the packet over. */
    if (plan->is_from_outside && find_subnet(plan, target))
        return true;
    if (plan->from.address.prefix)
        return dps_shares_subnet(&plan->from.address, target);
    if (plan->to.port && is_neighbour(plan, plan->to.port))
        return true;
    DPS_EACH (port, &plan->directory.ports) {
        if (is_neighbour(plan, port) && dps_find_address(dps_port_addresses(port), target))
            return true;
    }
    return false;
}

int dps_find_next_hop(struct dps_packet_plan *plan)
{
    struct dps_address *source = &plan->from.address;
    const struct dps_address *subnet = source->prefix ? NULL : find_subnet(plan, source);
    source->prefix = subnet ? subnet->prefix : source->prefix;
    plan->next_hop = plan->to.address;
    plan->next_hop.mac = dps_group_mac(&plan->to.address, source);
    if (plan->next_hop.mac || dps_words_set(&plan->words, is_arp(plan) ? "arp_tpa" : "dl_dst"))
        return 0;
    plan->next_hop = (struct dps_address){ 0 };
    int rc = is_on_link(plan) ? go_direct(plan) : go_by_gateway(plan);
    if (!rc && is_arp(plan) && !plan->next_hop.bits)
        return dps_plan_reject(plan, "add arp_tpa=ADDRESS",
                               "the input does not tell the address of the gateway");
    return rc;
}
