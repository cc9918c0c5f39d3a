/* The ways out of a bridge: ports, tunnels, NORMAL, the controller and meters. */
#include <inttypes.h>

#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/trace/walk.h"

#define MULTICAST_BIT (UINT64_C(1) << 40)

static void say_of_port(struct dps_walk *walk, enum dps_step_kind kind, uint64_t port,
                        const char *predicate)
{
    dps_buf_puts(&walk->words, "port ");
    dps_put_port_name(&walk->words, walk->state.bridge, port);
    dps_walk_say(walk, kind, " %s", predicate);
}

static const struct dps_bridge_port *cross_patch(struct dps_walk *walk,
                                                 const struct dps_bridge_port *port,
                                                 struct dps_bridge **peer_bridgep)
{
    const struct dps_bridge_port *peer =
        port->peer ? dps_switch_find_port(walk->model, dps_slice_of(port->peer), peer_bridgep)
                   : NULL;
    if (!peer) {
        dps_walk_say(walk, DPS_STEP_DOUBT,
                     "it takes the patch port %.200s, to a bridge whose flows the input lacks",
                     port->name);
        return NULL;
    }
    if (peer->no_receive) {
        dps_walk_say(walk, DPS_STEP_DEAD_END, "port %.200s is set to no-receive", peer->name);
        return NULL;
    }
    dps_walk_say(walk, DPS_STEP_PATCH, "takes the patch port %.200s to %.200s", port->name,
                 (*peer_bridgep)->name ?: "its peer");
    return peer;
}

/* Sets 'remote' to the three slots of tun_dst and tun_ipv6_dst.  False if it is not known. */
static bool find_remote(const struct dps_packet *packet, const struct dps_bridge_port *port,
                        struct dps_packet_slot *remote)
{
    struct dps_masked address;
    if (dps_read_ip(dps_slice_of(port->remote_ip), &address)) {
        remote[address.bits == DPS_IPV4_BITS ? 0 : 1].value = address.value.limbs[0];
        remote[2].value = address.value.limbs[1];
        return true;
    }
    remote[0] = packet->slots[DPS_SLOT_TUN_DST];
    memcpy(remote + 1, &packet->slots[DPS_SLOT_TUN_IPV6_DST], 2 * sizeof *remote);
    return !strcmp(port->remote_ip, "flow") &&
           !(remote[0].unknown | remote[1].unknown | remote[2].unknown);
}

/* Puts the other end of a tunnel into the walk's words.  False if the packet is not sent. */
static bool enter_tunnel(struct dps_walk *walk, const struct dps_bridge_port *port)
{
    struct dps_packet_slot remote[3] = { 0 };
    if (!find_remote(&walk->state.packet, port, remote))
        return true;
    bool is_set = remote[0].value | remote[1].value | remote[2].value;
    if (!memcmp(remote, walk->outer_destination, sizeof remote)) {
        say_of_port(walk, DPS_STEP_DEAD_END, port->number,
                    is_set ? "would tunnel it to this host's own address"
                           : "is a tunnel that needs tun_dst, which is not set");
        return false;
    }
    struct dps_wide address = { { remote[0].value ?: remote[1].value, remote[2].value } };
    dps_put_ip(&walk->words, &address, remote[0].value || !is_set ? DPS_IPV4_BITS : DPS_IPV6_BITS);
    return true;
}

static void add_output(struct dps_walk *walk, uint64_t port)
{
    struct dps_slice remote = dps_buf_slice(&walk->words);
    remote =
        remote.len ? dps_slices_join(&walk->trace->arena, &remote, 1) : (struct dps_slice){ 0 };
    dps_buf_clear(&walk->words);
    struct dps_step *step = dps_walk_add(walk, DPS_STEP_OUTPUT, port ^ dps_hash_name(remote));
    step->output.port = port;
    step->output.is_reply = walk->state.is_reply;
    step->output.replier = walk->state.replier;
    step->output.remote = remote.at;
    step->output.packet = dps_walk_keep_packet(walk);
}

/* Neither ovs-ofctl show nor a flow tells a port's type.  These are the names that OVN, Neutron and
 * Open vSwitch's manual give to patch ports. */
static bool may_be_patch(const struct dps_bridge_port *port)
{
    struct dps_slice name = dps_slice_of(port->name);
    return !port->type && (dps_slice_starts(name, "patch") || dps_slice_starts(name, "int-br-") ||
                           dps_slice_starts(name, "phy-br-"));
}

const struct dps_bridge_port *dps_walk_leave(struct dps_walk *walk, uint64_t number,
                                             struct dps_bridge **peer_bridgep)
{
    const struct dps_bridge *bridge = walk->state.bridge;
    const struct dps_bridge_port *port = dps_bridge_port_at(bridge, number);
    bool is_missing = bridge->dump->config.has_all_ports && number != DPS_PORT_LOCAL &&
                      (!port || dps_bridge_guesses_port(bridge, number));
    if (is_missing || !number || (number >= DPS_FIRST_RESERVED_PORT && number != DPS_PORT_LOCAL))
        say_of_port(walk, DPS_STEP_DEAD_END, number, "does not exist");
    else if (port && port->no_forward)
        say_of_port(walk, DPS_STEP_DEAD_END, number, "is set to no-forward");
    else if (port && (port->peer || (port->type && !strcmp(port->type, "patch"))))
        return cross_patch(walk, port, peer_bridgep);
    else if (port && may_be_patch(port))
        say_of_port(walk, DPS_STEP_DOUBT, number,
                    "gets it, which by its name is a patch port, and the input does not say where "
                    "that leads (ovs-appctl dpif/show does)");
    else if (!port || !port->remote_ip || enter_tunnel(walk, port))
        add_output(walk, number);
    return NULL;
}

static const struct dps_learned_mac *find_learned(const struct dps_bridge_config *config,
                                                  const struct dps_packet *packet)
{
    const struct dps_learned_mac *found = NULL;
    uint64_t vlan = dps_packet_get(packet, DPS_SLOT_VLAN_TCI) & (DPS_VLAN_PRESENT - 1);
    DPS_EACH (entry, &config->learned_macs) {
        if (entry->mac == dps_packet_get(packet, DPS_SLOT_ETH_DST) &&
            (!found || entry->vlan == vlan))
            found = entry;
    }
    return found;
}

/* What NORMAL does depends on VLANs, bonds, mirrors and the MAC table of the moment. */
void dps_walk_normal(struct dps_walk *walk)
{
    const struct dps_bridge *bridge = walk->state.bridge;
    const struct dps_packet *packet = &walk->state.packet;
    const struct dps_learned_mac *learned = find_learned(&bridge->dump->config, packet);
    dps_buf_printf(&walk->words, "NORMAL switches it in %s", bridge->name ?: "the bridge");
    if (dps_packet_get(packet, DPS_SLOT_ETH_DST) & MULTICAST_BIT) {
        dps_buf_puts(&walk->words, ", which floods a broadcast or a multicast");
    } else if (learned) {
        dps_buf_puts(&walk->words, ", which has learned its destination on port ");
        dps_put_port_name(&walk->words, bridge, learned->port);
    } else if (bridge->dump->config.has_learned_macs) {
        dps_buf_puts(&walk->words, ", which has not learned its destination and would flood it");
    } else {
        dps_buf_puts(&walk->words, " by a MAC table that the input lacks");
    }
    dps_walk_add_words(walk, DPS_STEP_DOUBT)->doubt = DPS_DOUBT_NORMAL;
}

void dps_walk_controller(struct dps_walk *walk, const struct dps_controller_action *controller)
{
    const char *task = dps_ovn_controller_task(controller);
    dps_buf_puts(&walk->words, task ? "goes to ovn-controller " : "goes to the controller");
    dps_buf_puts(&walk->words, task ?: controller->pauses ? ", which may resume it" : "");
    dps_walk_add_words(walk, DPS_STEP_CONTROLLER)->controller = controller;
    walk->exits |= walk->is_paused |= controller->pauses;
}

void dps_walk_meter(struct dps_walk *walk, uint64_t id)
{
    const struct dps_numbered_text *meter =
        dps_find_numbered(&walk->state.bridge->dump->config.meters, id);
    struct dps_slice rate = meter ? dps_kv_find(meter->text, "rate") : (struct dps_slice){ 0 };
    dps_buf_printf(&walk->words, "meter %" PRIu64 " drops what exceeds ", id);
    if (rate.len)
        dps_walk_say(walk, DPS_STEP_REMARK, "%.*s %s", DPS_SLICE_ARGS(dps_slice_take(rate, 20)),
                     dps_slice_find(meter->text, "pktps") ? "packets/s" : "kbit/s");
    else
        dps_walk_say(walk, DPS_STEP_REMARK, "its rate");
}
