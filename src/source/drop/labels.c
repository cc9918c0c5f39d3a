#include "source/drop/labels.h"

#include <stdio.h>

#include "base/slice.h"
#include "metric/causes.h"
#include "source/common/drop_reasons.h"

/* What the packet's route does with it. */
enum route_kind {
    NO_ROUTE,
    ROUTE_DELIVERS,
    ROUTE_FORWARDS,
    ROUTE_REFUSES,
};

/* The reasons and functions that tell the stage by themselves.  Most come before the stack has
 * noted where the packet came in, or after it has let go of the route. */
static const char ingress_places[] =
    "XDP TC_INGRESS CPU_BACKLOG enqueue_to_backlog netif_rx* *generic_xdp* "
    "veth_xdp_rcv* veth_poll tun_get_user gro_cells_receive";
static const char egress_places[] =
    "TC_EGRESS QDISC_* FQ_* CAKE_* NEIGH_* *_xmit *dev_forward_skb* *_enqueue *_dequeue "
    "br_dev_queue_push_xmit ip_finish_output* ip6_finish_output*";

static enum route_kind route_kind(const struct dps_drop_slot *slot)
{
    /* br_netfilter gives bridged packets a route that does nothing. */
    if (!slot->route_device.ifindex || !dps_is_letter(*slot->route_input))
        return NO_ROUTE;
    if (dps_matches_any("ip_local_deliver* ip_mr_input* ip6_input* ip6_mc_input*",
                        slot->route_input))
        return ROUTE_DELIVERS;
    if (dps_matches_any("ip_error* dst_discard* ip6_pkt_*", slot->route_input))
        return ROUTE_REFUSES;
    return ROUTE_FORWARDS;
}

/* IP gives a packet its device between the hooks of output and postrouting. */
static const char *stage_of_sent(const struct dps_drop_slot *slot)
{
    if (slot->device.ifindex)
        return "egress";
    return slot->route_device.ifindex || slot->traits & DPS_DROP_HAS_SOCKET ? "output" : "";
}

static const char *stage_of_received(const struct dps_drop_slot *slot)
{
    enum route_kind route = route_kind(slot);
    bool has_moved = slot->device.ifindex != slot->in_device.ifindex;
    if (!slot->device.ifindex || slot->traits & DPS_DROP_PAST_IP_HEADER || route == ROUTE_DELIVERS)
        return "input";
    if (route == ROUTE_REFUSES)
        return "ingress";

    /* A tunnel's route is one for sending, which has no use for received packets either. */
    bool is_at_route_device = slot->device.ifindex == slot->route_device.ifindex;
    if (has_moved &&
        (slot->traits & DPS_DROP_AT_LINK_HEADER || (route == ROUTE_FORWARDS && is_at_route_device)))
        return "egress";
    if (route == ROUTE_FORWARDS || (has_moved && slot->traits & DPS_DROP_ON_BRIDGE_PORT))
        return "forward";
    return "ingress";
}

static void set_stage(const struct dps_drop_slot *slot, const char *reason,
                      struct dps_drop_labels *labels)
{
    bool was_received = slot->in_device.ifindex;
    bool is_ingress = dps_matches_any(ingress_places, reason) ||
                      dps_matches_any(ingress_places, labels->function);
    bool is_egress = slot->device.ifindex && (dps_matches_any(egress_places, reason) ||
                                              dps_matches_any(egress_places, labels->function));
    labels->stage = is_ingress     ? "ingress"
                    : is_egress    ? "egress"
                    : was_received ? stage_of_received(slot)
                                   : stage_of_sent(slot);

    labels->in_interface = is_ingress && !was_received ? slot->device.name : slot->in_device.name;
    bool is_forward = !strcmp(labels->stage, "forward");
    if (!strcmp(labels->stage, "egress") || (is_forward && route_kind(slot) == NO_ROUTE))
        labels->out_interface = slot->device.name;
    else if (is_forward || !strcmp(labels->stage, "output"))
        labels->out_interface = slot->route_device.name;

    /* A socket's packets have no device: TCP takes it away, and IP gives it only after output. */
    labels->interface = slot->device.ifindex ? slot->device.name
                        : was_received       ? labels->in_interface
                                             : labels->out_interface;
}

/* The kernel gives a drop for a link that is down the reason and the function of a full queue or of
 * a small MTU.  And it gives multicast that nobody wants those of a wrong address. */
static const char *find_note(const struct dps_drop_slot *slot, const char *reason,
                             const struct dps_drop_labels *labels)
{
    bool is_chatter =
        slot->flow.message == DPS_PACKET_DISCOVERY || slot->flow.ethertype == ETH_P_ARP;
    if (slot->traits & DPS_DROP_LINK_DOWN && !strcmp(labels->stage, "egress") &&
        dps_matches_any("NOT_SPECIFIED QDISC_DROP QDISC_DROP_GENERIC DEV_READY", reason))
        return is_chatter ? DPS_MULTICAST_NOTE : DPS_LINK_DOWN_NOTE;

    const struct dps_cause *cause = dps_cause_of_drop(reason, labels->function);
    if ((is_chatter || slot->traits & DPS_DROP_MULTICAST) && cause && cause->key &&
        dps_matches_any("martian forwarding no_route no_target bridge_port", cause->key))
        return DPS_MULTICAST_NOTE;
    return "";
}

/* The flow of the slot's first packet, without what the slot's other packets need not share. */
static struct dps_packet_flow shared_flow(const struct dps_drop_slot *slot)
{
    static const __u8 left_out[] = {
        [DPS_DROP_ANY_SOURCE_PORT] = DPS_PACKET_HAS_SOURCE_PORT,
        [DPS_DROP_ANY_SOURCE] = DPS_PACKET_HAS_SOURCE_PORT | DPS_PACKET_HAS_SOURCE,
        [DPS_DROP_ANY_PORTS] = DPS_PACKET_HAS_SOURCE_PORT | DPS_PACKET_HAS_DESTINATION_PORT,
        [DPS_DROP_PLACE_ONLY] = (__u8)~DPS_PACKET_HAS_PROTOCOL,
    };
    struct dps_packet_flow flow = slot->flow;
    if (slot->detail == DPS_DROP_PLACE_ONLY && !dps_drop_is_common(&flow))
        return (struct dps_packet_flow){ .message = flow.message };
    flow.known &= (__u8)~left_out[slot->detail];
    if (!(flow.known & DPS_PACKET_HAS_SOURCE))
        memset(flow.source, 0, sizeof flow.source);
    if (!(flow.known & DPS_PACKET_HAS_DESTINATION))
        memset(flow.destination, 0, sizeof flow.destination);
    if (!(flow.known & DPS_PACKET_HAS_SOURCE_PORT))
        flow.source_port = 0;
    if (!(flow.known & DPS_PACKET_HAS_DESTINATION_PORT))
        flow.destination_port = 0;
    return flow;
}

void dps_drop_labels_make(const struct dps_drop_slot *slot, const char *reason,
                          struct dps_drop_labels *labels)
{
    static const char *const messages[] = {
        [DPS_PACKET_PLAIN] = "",      [DPS_PACKET_SYN] = "syn",
        [DPS_PACKET_RESET] = "reset", [DPS_PACKET_TOO_BIG] = "too_big",
        [DPS_PACKET_ERROR] = "error", [DPS_PACKET_DISCOVERY] = "discovery",
    };
    *labels =
        (struct dps_drop_labels){ .out_interface = "", .message = messages[slot->flow.message] };
    dps_drop_function_name(slot->function, labels->function);
    set_stage(slot, reason, labels);
    strcat(labels->function, find_note(slot, reason, labels));

    struct dps_packet_flow flow = shared_flow(slot);
    dps_packet_protocol_name(&flow, labels->protocol);
    if (flow.known & DPS_PACKET_HAS_SOURCE)
        inet_ntop(dps_packet_family(&flow), flow.source, labels->source, sizeof labels->source);
    if (flow.known & DPS_PACKET_HAS_DESTINATION)
        inet_ntop(dps_packet_family(&flow), flow.destination, labels->destination,
                  sizeof labels->destination);
    if (flow.known & DPS_PACKET_HAS_SOURCE_PORT)
        snprintf(labels->source_port, sizeof labels->source_port, "%u", flow.source_port);
    if (flow.known & DPS_PACKET_HAS_DESTINATION_PORT)
        snprintf(labels->destination_port, sizeof labels->destination_port, "%u",
                 flow.destination_port);
}

struct dps_dropped_flow dps_drop_slot_flow(const struct dps_drop_slot *slot)
{
    struct dps_packet_flow flow = shared_flow(slot);
    struct dps_dropped_flow dropped = {
        .netns = slot->netns_inode,
        .ifindex = (int)(slot->device.ifindex ?: slot->in_device.ifindex),
        .out_ifindex = (int)slot->route_device.ifindex,
        .family = (uint8_t)dps_packet_family(&flow),
        .protocol = flow.protocol,
        .source_port = flow.source_port,
        .destination_port = flow.destination_port,
    };
    memcpy(&dropped.source, flow.source, sizeof dropped.source);
    memcpy(&dropped.destination, flow.destination, sizeof dropped.destination);
    return dropped;
}
