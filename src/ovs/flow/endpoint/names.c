/* Finds the ports that --from and --to name. */
#include <stdio.h>

#include "ovs/flow/endpoint/plan.h"
#include "ovs/flow/endpoint/services.h"
#include "ovs/flow/parse/pair.h"

#define LONGEST_NAME 1024

/* How well a name fits a port. */
enum {
    BY_NUMBER = 1,
    BY_ALIAS,
    BY_BOUND_ALIAS,
    BY_NAME
};

enum {
    N_OWN_NAMES = 2,
    N_NAMES = 8
};

/* A port's own names, and then its aliases.  Any may be NULL.  ovn-northd copies the name of a
 * Neutron port into "name"; Neutron's "device_id" is the server; Kube-OVN notes the "pod". */
static void list_names(const struct dps_known_port *port, const char *names[N_NAMES])
{
    const struct dps_bridge_port *interface = port->interface;
    const char *all[N_NAMES] = {
        port->name,
        interface ? interface->name : NULL,
        interface ? interface->logical_port : NULL,
        interface ? interface->pod : NULL,
        dps_ovsdb_lookup(port->binding, "external_ids", "name"),
        dps_ovsdb_lookup(port->north ?: port->binding, "external_ids", "neutron:port_name"),
        dps_ovsdb_lookup(port->north ?: port->binding, "external_ids", "neutron:device_id"),
        dps_ovsdb_lookup(port->north ?: port->binding, "external_ids", "pod"),
    };
    memcpy(names, all, sizeof all);
}

/* ovn-kubernetes calls the port of NAMESPACE/NAME, neither of which has an underscore,
 * NAMESPACE_NAME. */
static bool is_port_of_pod(const char *port, struct dps_slice pod)
{
    struct dps_slice rest = dps_slice_of(port);
    return dps_slice_equal(dps_slice_cut(&rest, '_'), dps_slice_cut(&pod, '/')) && pod.len &&
           dps_slice_equal(rest, pod);
}

static int rank_name(const struct dps_known_port *port, struct dps_slice typed)
{
    const char *names[N_NAMES];
    list_names(port, names);
    for (size_t i = 0; i < N_NAMES; i++) {
        if (names[i] && dps_slice_is(typed, names[i]))
            return i < N_OWN_NAMES ? BY_NAME : port->binding ? BY_BOUND_ALIAS : BY_ALIAS;
    }
    if (is_port_of_pod(port->name, typed) || (names[2] && is_port_of_pod(names[2], typed)))
        return port->binding ? BY_BOUND_ALIAS : BY_ALIAS;
    uint64_t number;
    if (port->mac && dps_read_plain_mac(typed, &number) && number == port->mac)
        return port->binding ? BY_BOUND_ALIAS : BY_ALIAS;
    bool is_container = *dps_ovsdb_text(port->binding, "parent_port");
    return port->bridge && !is_container && dps_read_port_number(typed, &number) &&
                   number == port->number && !dps_bridge_guesses_port(port->bridge, number)
               ? BY_NUMBER
               : 0;
}

static int reject_unknown(struct dps_packet_plan *plan, struct dps_slice typed)
{
    char name[LONGEST_NAME], remedy[LONGEST_NAME];
    snprintf(name, sizeof name, "%.*s", DPS_SLICE_ARGS(typed));
    struct dps_guess guess = { .typed = name };
    DPS_EACH (port, &plan->directory.ports) {
        if (port->datapath && (port->is_on_router || !*port->type) &&
            dps_slice_is(typed, dps_datapath_name(port->datapath)))
            return dps_plan_reject(plan, NULL,
                                   "%.200s is a %s; name one of its ports, such as %.200s", name,
                                   port->is_on_router ? "router" : "switch", port->name);
        const char *names[N_NAMES];
        list_names(port, names);
        for (size_t i = 0; i < N_NAMES; i++) {
            if (names[i] && *names[i])
                dps_guess_offer(&guess, names[i]);
        }
    }
    struct dps_slice port = dps_slice_after_last(typed, ':');
    struct dps_slice host = dps_slice_take(typed, typed.len - port.len - 1);
    host = dps_slice_strip_right(dps_slice_skip_any(host, "["), "]");
    if (dps_slice_is_digits(port) && dps_read_address(host, &(struct dps_address){ 0 }))
        snprintf(remedy, sizeof remedy, "write the port apart, as in tcp:%.*s",
                 DPS_SLICE_ARGS(port));
    else if ((dps_slice_chr(typed, '.') && dps_slice_only(typed, "0123456789.")) ||
             dps_slice_find(typed, "::"))
        snprintf(remedy, sizeof remedy, "nor is it a valid address");
    else if (guess.best)
        snprintf(remedy, sizeof remedy, "did you mean '%.200s'?", guess.best);
    else if (!plan->directory.ovn)
        snprintf(remedy, sizeof remedy,
                 "add the switch's database with -i, or OVN's with --ovnsb-db");
    else
        snprintf(remedy, sizeof remedy, "for one of another zone or network, give its address");
    return dps_plan_reject(plan, remedy, "no port, interface or pod is called '%.200s'", name);
}

/* Leaves 'end->port' NULL for an address. */
static int find_end(struct dps_packet_plan *plan, const char *text, struct dps_packet_end *end)
{
    struct dps_slice typed = dps_unquote(dps_slice_trim(dps_slice_of(text)));
    if (!typed.len)
        return dps_reject(plan->err, -EINVAL, "it needs a port, a pod or an address");
    struct dps_candidates best = { 0 };
    DPS_EACH (port, &plan->directory.ports) {
        int rank = rank_name(port, typed);
        bool is_chosen = plan->query->bridge && port->bridge == plan->query->bridge;
        dps_offer_candidate(&best, port, rank ? 2 * rank + is_chosen : 0);
    }
    end->port = best.at[0];
    if (best.n > 1)
        return dps_reject_candidates(plan, &best, "name one of them, or give its address",
                                     "'%.100s' stands for several ports", text);
    if (best.n)
        return 0;
    if (dps_slice_first(typed) == '[' && dps_slice_last(typed) == ']')
        typed = (struct dps_slice){ typed.at + 1, typed.len - 2 };
    if (!dps_read_address(typed, &end->address)) {
        int rc = end == &plan->to ? dps_aim_at_balancer(plan, typed) : 1;
        return rc > 0 ? reject_unknown(plan, typed) : rc;
    }
    if (dps_slice_chr(typed, '/'))
        return dps_reject(plan->err, -EINVAL, "'%.100s' has a prefix, but a packet has one address",
                          text);
    return 0;
}

/* Leaves 'from.port' NULL if no port has the address. */
static int find_holder(struct dps_packet_plan *plan)
{
    struct dps_candidates best = { 0 };
    DPS_EACH (port, &plan->directory.ports) {
        if (!port->router_port && dps_find_address(&port->addresses, &plan->from.address))
            dps_offer_candidate(&best, port, port->binding ? 2 : 1);
    }
    plan->from.port = best.at[0];
    return best.n <= 1 ? 0
                       : dps_reject_candidates(plan, &best, "name one of them",
                                               "several ports have the address %s",
                                               dps_format_address(&plan->from.address).text);
}

/* A floating address stands for the port behind it.  The other addresses of OVN's own are nobody's
 * to send from. */
static int find_sender(struct dps_packet_plan *plan)
{
    const struct dps_ovn *ovn = plan->directory.ovn;
    struct dps_address *address = &plan->from.address;
    struct dps_address_text typed = dps_format_address(address);
    int rc = find_holder(plan);
    if (rc || plan->from.port || dps_words_set(&plan->words, "in_port"))
        return rc;
    const struct dps_ovsdb_row *balancer = dps_find_balancer(ovn, address);
    if (balancer)
        return dps_plan_reject(plan, "name one of its backends",
                               "%s is a VIP of the load balancer %.200s", typed.text,
                               dps_ovsdb_text(balancer, "name"));
    const struct dps_ovsdb_row *nat = dps_find_nat(ovn, NULL, address);
    if (!nat)
        return 0;
    const char *inside = dps_ovsdb_text(nat, "logical_ip");
    if (dps_read_address(dps_slice_of(inside), address) && !address->prefix) {
        plan->from.port =
            dps_find_logical_port(&plan->directory, dps_ovsdb_text(nat, "logical_port"));
        rc = plan->from.port ? 0 : find_holder(plan);
    }
    if (!rc && !plan->from.port)
        return dps_plan_reject(plan, "name a port behind it", "%s is the NAT address of %.100s",
                               typed.text, inside);
    dps_plan_note(plan, "%s is the NAT address of %.100s, which sends the packet.", typed.text,
                  inside);
    return rc;
}

int dps_find_ends(struct dps_packet_plan *plan)
{
    int rc = find_end(plan, plan->query->from, &plan->from);
    if (!rc && !plan->from.port)
        rc = find_sender(plan);
    if (rc)
        dps_error_prefix(plan->err, "--from");
    else if ((rc = find_end(plan, plan->query->to, &plan->to)))
        dps_error_prefix(plan->err, "--to");
    return rc;
}
