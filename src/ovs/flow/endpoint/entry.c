/* Finds where the packet enters this host's switch, and with which source MAC. */
#include "ovs/flow/endpoint/plan.h"
#include "ovs/flow/endpoint/services.h"

#define GIVE_IN_PORT "add in_port=PORT"

/* Over so many switches and routers, a packet would run out of its TTL. */
#define MOST_HOPS 128

/* Why a packet from outside would come by a physical network, from the weakest reason on. */
enum {
    IS_LOCAL = 1,
    LEADS_ON,
    LEADS_TO_TARGET,
    HAS_SOURCE,
    HAS_TARGET,
    HAS_BOTH
};

static const struct dps_ovsdb_row *chassis_of(const struct dps_packet_plan *plan,
                                              const struct dps_known_port *port)
{
    return dps_ovsdb_row(&plan->directory.ovn->south, "Chassis",
                         dps_ovsdb_text(port->binding, "chassis"));
}

static bool has_entry_flows(const struct dps_packet_plan *plan)
{
    DPS_EACH (port, &plan->directory.ports) {
        if (port->has_entry_flow)
            return true;
    }
    return false;
}

static int reject_absent(struct dps_packet_plan *plan, const struct dps_known_port *port)
{
    if (port->is_on_router || port->router_port || dps_port_has_type(port, "patch l3gateway"))
        return dps_plan_reject(plan, "name a VM or a pod, or " GIVE_IN_PORT,
                               "--from: %.200s is %s, where no packet enters the switch",
                               port->name,
                               port->is_on_router ? "a router's port" : "a link within OVN");
    const struct dps_ovsdb_row *chassis = chassis_of(plan, port);
    bool has_flows = has_entry_flows(plan), is_here = false;
    DPS_EACH (other, &plan->directory.ports)
        is_here |= other->has_entry_flow && chassis && chassis_of(plan, other) == chassis;
    if (!chassis && !dps_port_has_type(port, "localnet localport"))
        return dps_plan_reject(plan, NULL, "--from: %.200s is not bound to any chassis",
                               port->name);
    if (!chassis || is_here)
        return dps_plan_reject(plan, NULL,
                               "--from: the input has no flow that takes in the packets of %.200s",
                               port->name);
    const char *name = dps_ovsdb_text(chassis, "name"), *host = dps_ovsdb_text(chassis, "hostname");
    bool has_host = *host && strcmp(host, name) != 0;
    return dps_plan_reject(plan,
                           has_flows ? "trace it in that host's flows"
                                     : "no port of this database has a flow in the input",
                           "--from: %.200s is bound to %schassis%s %.100s%s%.100s", port->name,
                           has_flows ? "another " : "the ", has_flows ? "," : "", name,
                           has_host ? " on the host " : "", has_host ? host : "");
}

/* A virtual port is an address that moves among its parents. */
static const struct dps_known_port *find_carrier(struct dps_packet_plan *plan,
                                                 const struct dps_known_port *port)
{
    const struct dps_known_port *parent =
        dps_find_logical_port(&plan->directory, dps_ovsdb_text(port->binding, "virtual_parent"));
    if (!parent)
        return port;
    dps_plan_note(plan, "%.200s is a virtual port, which %.200s holds now.", port->name,
                  parent->name);
    plan->from.address.mac = parent->mac;
    return parent;
}

static bool has_subnet_of(const struct dps_known_port *port, const struct dps_address *address)
{
    return dps_find_subnet(dps_port_addresses(port), address) ||
           dps_find_address(dps_port_addresses(port), address);
}

/* The switches and routers from which the destination can be reached, by their UUIDs. */
struct target_reach {
    struct dps_intern datapaths;
    size_t n_near; /* The first ones: its own switch, and the routers on that. */
};

static struct dps_slice datapath_of(const struct dps_known_port *port)
{
    return dps_slice_of(dps_ovsdb_text(port->binding, "datapath"));
}

static void find_reach(struct dps_packet_plan *plan, struct target_reach *reach)
{
    struct dps_intern *found = &reach->datapaths;
    DPS_EACH (port, &plan->directory.ports) {
        if (plan->to.port ? port == plan->to.port
                          : port->router_port && has_subnet_of(port, &plan->to.address))
            plan->failed |= dps_intern(found, datapath_of(port)) == DPS_NO_ID;
    }
    for (size_t n_before = 0, n_hops = 0; n_before < found->keys.n && n_hops < MOST_HOPS;
         n_hops++) {
        n_before = found->keys.n;
        DPS_EACH (port, &plan->directory.ports) {
            if (port->peer && dps_intern_find(found, datapath_of(port)) < n_before)
                plan->failed |= dps_intern(found, datapath_of(port->peer)) == DPS_NO_ID;
        }
        reach->n_near = reach->n_near ?: found->keys.n;
    }
}

static int rank_way_in(const struct dps_packet_plan *plan, const struct dps_known_port *way,
                       const struct target_reach *reach)
{
    bool has_source = false, has_target = false, leads_there = false, leads_on = false;
    DPS_EACH (port, &plan->directory.ports) {
        if (port->datapath != way->datapath)
            continue;
        has_source |= has_subnet_of(port, &plan->from.address);
        has_target |= plan->to.port ? port == plan->to.port || port->router_port == plan->to.port
                                    : has_subnet_of(port, &plan->to.address);
        if (!port->router_port)
            continue;
        uint32_t router = dps_intern_find(&reach->datapaths, datapath_of(port->router_port));
        leads_there |=
            router < reach->n_near || dps_nat_mac(plan->directory.ovn, port, &plan->to.address);
        /* Any router may serve an address that is in no switch, such as a VIP. */
        leads_on |= router != DPS_NO_ID || !reach->datapaths.keys.n;
    }
    if (has_target)
        return has_source ? HAS_BOTH : HAS_TARGET;
    return has_source ? HAS_SOURCE : leads_there ? LEADS_TO_TARGET : leads_on ? LEADS_ON : IS_LOCAL;
}

static int find_way_in(struct dps_packet_plan *plan)
{
    struct target_reach reach = { 0 };
    find_reach(plan, &reach);
    struct dps_candidates best = { 0 };
    DPS_EACH (port, &plan->directory.ports) {
        if (port->bridge && dps_port_leads_outside(port))
            dps_offer_candidate(&best, port, rank_way_in(plan, port, &reach));
    }
    dps_intern_free(&reach.datapaths);
    plan->entry = best.at[0];
    struct dps_address_text source = dps_format_address(&plan->from.address);
    if (!best.n)
        return dps_plan_reject(
            plan, GIVE_IN_PORT,
            "--from: no port has the address %s, and it is not known where such a packet enters",
            source.text);
    return best.n == 1
               ? 0
               : dps_reject_candidates(plan, &best,
                                       "give --from one of them, and add nw_src=ADDRESS",
                                       "a packet from %s may enter by several ports", source.text);
}

/* An address of an inner subnet that no port has is more likely mistyped than from outside. */
static int check_is_outside(struct dps_packet_plan *plan)
{
    const struct dps_known_port *inner = NULL;
    DPS_EACH (port, &plan->directory.ports) {
        if (!port->router_port || !has_subnet_of(port, &plan->from.address))
            continue;
        DPS_EACH (other, &plan->directory.ports) {
            if (other->datapath == port->datapath && dps_port_leads_outside(other))
                return 0;
        }
        inner = port;
    }
    return !inner ? 0
                  : dps_plan_reject(plan, "to send from it, name a port and add nw_src=ADDRESS",
                                    "--from: %s is in a subnet of %.200s, but no port has it",
                                    dps_format_address(&plan->from.address).text,
                                    dps_datapath_name(inner->datapath));
}

/* Finds the logical switch for a packet whose port, if any, tells nothing of OVN. */
static void infer_datapath(struct dps_packet_plan *plan)
{
    struct dps_packet_plan trial = *plan;
    trial.err = &(struct dps_error){ 0 };
    if (!find_way_in(&trial))
        plan->datapath = trial.entry->datapath;
    plan->failed |= trial.failed;
}

static int enter_by_port(struct dps_packet_plan *plan, const struct dps_known_port *port)
{
    const struct dps_bridge *chosen = plan->query->bridge;
    if (!port->bridge)
        return reject_absent(plan, port);
    if (chosen && chosen != port->bridge)
        return dps_plan_reject(plan, "leave out --bridge, or " GIVE_IN_PORT,
                               "the packets of %.200s enter at %.100s", port->name,
                               port->bridge->name ?: "another bridge");
    if (port->binding && !has_entry_flows(plan))
        dps_plan_note(plan, "No flow has the cookie of a port in the Southbound database, so that "
                            "database and the packet's addresses may be another deployment's.");
    else if (port->binding && !port->has_entry_flow)
        dps_plan_note(plan,
                      "%.200s has an interface here, but the input has no flow of OVN's for it.",
                      port->name);
    plan->entry = port;
    plan->query->bridge = port->bridge;
    return 0;
}

static int choose_source_mac(struct dps_packet_plan *plan, const struct dps_known_port *port)
{
    struct dps_address *source = &plan->from.address;
    source->mac = source->mac ?: port ? port->mac : 0;
    source->mac = source->mac ?: dps_neighbour_mac(&plan->directory, plan->datapath, source);
    if (source->mac || dps_words_set(&plan->words, "dl_src"))
        return 0;
    /* A port with an owner is likely to be held to that owner's MAC. */
    if (port && !plan->is_from_outside && port->interface && port->interface->logical_port &&
        !port->binding)
        return dps_plan_reject(plan, "add dl_src=MAC", "the input has no MAC of %.200s",
                               port->name);
    source->mac = DPS_MADE_UP_MAC;
    dps_plan_note(plan, "The source MAC is made up; dl_src=MAC sets it.");
    return 0;
}

int dps_find_entry(struct dps_packet_plan *plan)
{
    const struct dps_known_port *port =
        plan->from.port ? find_carrier(plan, plan->from.port) : NULL;
    bool has_in_port = dps_words_set(&plan->words, "in_port");
    int rc = 0;
    if (!port && !has_in_port && !(rc = check_is_outside(plan) ?: find_way_in(plan)))
        port = plan->entry;
    if (rc || (!has_in_port && (rc = enter_by_port(plan, port))))
        return rc;

    plan->datapath = port && !port->is_on_router ? port->datapath : NULL;
    plan->is_from_outside = port && dps_port_leads_outside(port);
    bool is_guest = port && port->interface && port->interface->logical_port;
    if (!plan->datapath && !is_guest) {
        infer_datapath(plan);
        plan->is_from_outside = plan->datapath;
    }
    if (!plan->from.port && port)
        dps_plan_note(
            plan,
            "No port has %s, so it is taken to come from outside, by the port %.200s of %.200s.",
            dps_format_address(&plan->from.address).text, port->name,
            dps_datapath_name(port->datapath));
    return choose_source_mac(plan, port);
}
