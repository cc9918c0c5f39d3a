/* Finds the ports behind OVN's drops by port security.  One flow drops for a whole switch, after a
 * subroutine has checked the packet against the addresses of its port. */
#include "ovs/flow/drop/finder.h"
#include "ovs/flow/drop/ports.h"

static int compare_violations(const void *left, const void *right)
{
    const struct dps_port_violation *a = left, *b = right;
    int order = DPS_COMPARE(a->dropped_by, b->dropped_by);
    return order ?: DPS_COMPARE(b->packets, a->packets) ?: DPS_COMPARE(a->port, b->port);
}

static void name_ports(struct dps_drop_finder *finder)
{
    struct dps_action_decoder decoder = { 0 };
    DPS_EACH (flow, &finder->dump->flows) {
        struct dps_ovn_match keys;
        const struct dps_bridge_port *port =
            dps_ovn_entry_port(finder->dump, flow, &decoder, &keys);
        for (uint64_t is_egress = 0; port && is_egress < 2; is_egress++) {
            uint64_t key[] = { keys.datapath, keys.in_port, is_egress };
            struct dps_port_violation *sum =
                dps_map_find(&finder->list->violations, DPS_BYTES_OF(key));
            if (sum)
                sum->name = port->logical_port ?: port->name;
        }
    }
    finder->failed |= decoder.failed;
    dps_action_decoder_free(&decoder);
}

void dps_find_port_violations(struct dps_drop_finder *finder)
{
    DPS_MAP(const struct dps_flow *) droppers = { 0 }; /* By datapath and direction. */
    DPS_EACH (drop, &finder->list->all) {
        if (drop->kind != DPS_BY_PORT_SECURITY || !drop->packets)
            continue;
        uint64_t place[] = { dps_ovn_match_read(drop->flow).datapath,
                             drop->flow->table >= DPS_OVN_FIRST_EGRESS_TABLE };
        finder->failed |= !dps_map_add(&droppers, DPS_BYTES_OF(place), drop->flow);
    }

    /* A port has one flow for its addresses, and others for ARP and neighbour discovery. */
    DPS_EACH (candidate, &finder->violations) {
        struct dps_ovn_match match = dps_ovn_match_read(candidate->flow);
        uint64_t port = match.in_port ?: match.out_port, is_egress = !match.in_port;
        uint64_t place[] = { match.datapath, is_egress },
                 key[] = { match.datapath, port, is_egress };
        const struct dps_flow **dropper = dps_map_find(&droppers, DPS_BYTES_OF(place));
        if (!dropper || !port)
            continue;
        struct dps_port_violation *sum =
            dps_map_add(&finder->list->violations, DPS_BYTES_OF(key),
                        (struct dps_port_violation){ *dropper, match.datapath, port, is_egress });
        finder->failed |= !sum;
        if (sum) {
            sum->packets = dps_add_saturating(sum->packets, candidate->flow->packets);
            sum->bytes = dps_add_saturating(sum->bytes, candidate->flow->bytes);
        }
    }
    if (finder->list->violations.n && finder->dump->config.ports.n)
        name_ports(finder);
    dps_array_sort(&finder->list->violations, compare_violations);
    dps_map_free(&droppers);
}
