#include "source/follow/rewrites.h"

#include <stdio.h>

#include "metric/causes.h"
#include "render/units.h"

const char *const dps_rewrite_names[DPS_N_REWRITE_KINDS] = {
    [DPS_REWRITE_DECAPSULATED] = "decapsulated",
    [DPS_REWRITE_DESTINATION] = "destination",
    [DPS_REWRITE_SOURCE] = "source",
    [DPS_REWRITE_ENCAPSULATED] = "encapsulated",
    [DPS_REWRITE_VLAN] = "vlan",
    [DPS_REWRITE_DSCP] = "dscp",
    [DPS_REWRITE_REASSEMBLED] = "reassembled",
    [DPS_REWRITE_MERGED] = "merged",
    [DPS_REWRITE_COPIED] = "copied",
    [DPS_REWRITE_SEGMENTED] = "segmented",
    [DPS_REWRITE_FRAGMENTED] = "fragmented",
};

/* One end of a flow. */
struct endpoint {
    const struct dps_packet_flow *flow;
    const uint32_t *address;
    uint16_t port;
};

static struct endpoint endpoint_of(const struct dps_packet_flow *flow, enum dps_rewrite_kind kind)
{
    return kind == DPS_REWRITE_SOURCE
               ? (struct endpoint){ flow, flow->source, flow->source_port }
               : (struct endpoint){ flow, flow->destination, flow->destination_port };
}

static bool has_other_port(struct endpoint a, struct endpoint b)
{
    return dps_packet_has_ports(a.flow) && dps_packet_has_ports(b.flow) && a.port != b.port;
}

static bool has_other_address(struct endpoint a, struct endpoint b)
{
    return memcmp(a.address, b.address, sizeof a.flow->source) != 0;
}

static bool has_same_addresses(const struct dps_packet_flow *a, const struct dps_packet_flow *b)
{
    return !memcmp(a->source, b->source, sizeof a->source) &&
           !memcmp(a->destination, b->destination, sizeof a->destination);
}

/* A packet that first matched inside such a tunnel was not known to be in one. */
static bool has_left_opaque_tunnel(const struct dps_leg *leg)
{
    return !leg->after->is_opaque &&
           (leg->before->is_opaque ||
            (leg->to && leg->to != leg->from && !strcmp(leg->to->kind, "wireguard") &&
             leg->before->inner.protocol == IPPROTO_UDP && leg->is_incoming));
}

/* Finds the tunnels that begin and end on the leg.  Sets the flows that NAT may have changed, or
 * empty ones if the two sightings have no layer in common. */
static uint64_t compare_tunnels(const struct dps_leg *leg, const struct dps_packet_flow **from,
                                const struct dps_packet_flow **to)
{
    const struct dps_layers *before = leg->before, *after = leg->after;
    static const struct dps_packet_flow unknown;
    *from = *to = &unknown;
    if (after->is_opaque && !before->is_opaque)
        return DPS_BIT(DPS_REWRITE_ENCAPSULATED);
    if (has_left_opaque_tunnel(leg))
        return DPS_BIT(DPS_REWRITE_DECAPSULATED);
    /* A socket or a VM has got the packet as it was, and nothing has looked inside. */
    if (before->tunnel && !after->tunnel && !leg->to &&
        before->outer.protocol == after->inner.protocol &&
        before->outer.destination_port == after->inner.destination_port &&
        has_same_addresses(&before->outer, &after->inner))
        return 0;
    if (before->tunnel && after->tunnel && !has_same_addresses(&before->inner, &after->inner)) {
        if (has_same_addresses(&before->outer, &after->inner))
            return DPS_BIT(DPS_REWRITE_ENCAPSULATED);
        if (has_same_addresses(&before->inner, &after->outer))
            return DPS_BIT(DPS_REWRITE_DECAPSULATED);
    }
    bool is_same_tunnel = before->tunnel == after->tunnel && before->tunnel_id == after->tunnel_id;
    *from = is_same_tunnel && before->tunnel ? &before->outer : &before->inner;
    *to = is_same_tunnel && before->tunnel ? &after->outer : &after->inner;
    if (is_same_tunnel)
        return 0;
    return (before->tunnel ? DPS_BIT(DPS_REWRITE_DECAPSULATED) : 0) |
           (after->tunnel ? DPS_BIT(DPS_REWRITE_ENCAPSULATED) : 0);
}

uint64_t dps_leg_rewrites(const struct dps_leg *leg)
{
    const struct dps_layers *before = leg->before, *after = leg->after;
    uint64_t kinds = (leg->marks & DPS_MARK_SEGMENTED ? DPS_BIT(DPS_REWRITE_SEGMENTED) : 0) |
                     (leg->marks & DPS_MARK_MERGED ? DPS_BIT(DPS_REWRITE_MERGED) : 0) |
                     (leg->marks & DPS_MARK_COPIED && before->fragment == after->fragment
                          ? DPS_BIT(DPS_REWRITE_COPIED)
                          : 0);
    if (before == after || leg->marks & DPS_MARK_MORE_HOPS)
        return kinds;
    const struct dps_packet_flow *from, *to;
    kinds |= compare_tunnels(leg, &from, &to);
    if (leg->to && before->vlan != after->vlan)
        kinds |= DPS_BIT(DPS_REWRITE_VLAN);
    if (!(from->known & to->known & DPS_PACKET_HAS_SOURCE))
        return kinds;
    for (enum dps_rewrite_kind kind = DPS_REWRITE_DESTINATION; kind <= DPS_REWRITE_SOURCE; kind++) {
        struct endpoint a = endpoint_of(from, kind), b = endpoint_of(to, kind);
        if (has_other_address(a, b) || has_other_port(a, b))
            kinds |= DPS_BIT(kind);
    }
    if (before->dscp != after->dscp)
        kinds |= DPS_BIT(DPS_REWRITE_DSCP);
    if (!before->fragment != !after->fragment)
        kinds |= DPS_BIT(after->fragment ? DPS_REWRITE_FRAGMENTED : DPS_REWRITE_REASSEMBLED);
    return kinds;
}

/* The port that a rewrite shows: the service's if it has changed, and 0 for none or a client's. */
static uint16_t shown_port(const struct dps_leg *leg, enum dps_rewrite_kind kind,
                           struct endpoint shown, struct endpoint other)
{
    return leg->is_reply == (kind == DPS_REWRITE_SOURCE) && has_other_port(shown, other)
               ? shown.port
               : 0;
}

static const struct dps_layers *layers_with_tunnel(const struct dps_leg *leg,
                                                   enum dps_rewrite_kind kind)
{
    return kind == DPS_REWRITE_ENCAPSULATED ? leg->after : leg->before;
}

uint64_t dps_leg_hash(const struct dps_leg *leg, enum dps_rewrite_kind kind)
{
    if (kind == DPS_REWRITE_SOURCE || kind == DPS_REWRITE_DESTINATION) {
        const struct dps_packet_flow *from, *to;
        compare_tunnels(leg, &from, &to);
        struct endpoint a = endpoint_of(from, kind), b = endpoint_of(to, kind);
        return mix(mix(has_other_port(a, b), hash_endpoint(a.address, shown_port(leg, kind, a, b))),
                   hash_endpoint(b.address, shown_port(leg, kind, b, a)));
    }
    if (kind == DPS_REWRITE_ENCAPSULATED || kind == DPS_REWRITE_DECAPSULATED) {
        const struct dps_layers *layers = layers_with_tunnel(leg, kind);
        const struct dps_packet_flow *flow = layers->tunnel ? &layers->outer : &layers->inner;
        return mix(mix(layers->tunnel_id, hash_endpoint(flow->source, layers->tunnel)),
                   hash_endpoint(flow->destination, 0));
    }
    if (kind == DPS_REWRITE_VLAN)
        return (uint64_t)leg->before->vlan << 16 | leg->after->vlan;
    return kind == DPS_REWRITE_DSCP ? (uint64_t)leg->before->dscp << 8 | leg->after->dscp : 0;
}

void dps_put_address(char text[INET6_ADDRSTRLEN], const struct dps_packet_flow *flow,
                     const uint32_t *address)
{
    if (!inet_ntop(dps_packet_family(flow), address, text, INET6_ADDRSTRLEN))
        *text = '\0';
}

void dps_put_endpoint(char text[DPS_REWRITE_BYTES], const struct dps_packet_flow *flow,
                      const uint32_t *address, const char *port)
{
    char host[INET6_ADDRSTRLEN];
    dps_put_address(host, flow, address);
    snprintf(text, DPS_REWRITE_BYTES,
             !*port              ? "%s"
             : strchr(host, ':') ? "[%s]:%s"
                                 : "%s:%s",
             host, port);
}

static void describe_endpoint(const struct dps_leg *leg, enum dps_rewrite_kind kind,
                              struct endpoint shown, struct endpoint other,
                              char text[DPS_REWRITE_BYTES])
{
    uint16_t port = shown_port(leg, kind, shown, other);
    dps_put_endpoint(text, shown.flow, shown.address,
                     port                           ? dps_human_printf("%u", port).text
                     : has_other_port(shown, other) ? "*"
                                                    : "");
}

static void describe_tunnel(const struct dps_leg *leg, enum dps_rewrite_kind kind,
                            char text[DPS_REWRITE_BYTES])
{
    static const char *const names[] = { [DPS_VXLAN] = "vxlan",
                                         [DPS_GENEVE] = "geneve",
                                         [DPS_GRE] = "gre",
                                         [DPS_IP_IN_IP] = "ipip",
                                         [DPS_OTHER_TUNNEL] = "udp" };
    const struct dps_layers *layers = layers_with_tunnel(leg, kind);
    const struct dps_packet_flow *flow = layers->tunnel ? &layers->outer : &layers->inner;
    const struct dps_follow_device *device = kind == DPS_REWRITE_ENCAPSULATED ? leg->from : leg->to;
    const char *name = layers->tunnel                  ? names[layers->tunnel]
                       : flow->protocol == IPPROTO_ESP ? "esp"
                       : device && dps_matches_any("wireguard ovpn*", device->kind) ? device->kind
                                                                                    : "udp";
    char source[INET6_ADDRSTRLEN], destination[INET6_ADDRSTRLEN];
    dps_put_address(source, flow, flow->source);
    dps_put_address(destination, flow, flow->destination);
    bool has_id = layers->tunnel_id || layers->tunnel == DPS_VXLAN || layers->tunnel == DPS_GENEVE;
    snprintf(text, DPS_REWRITE_BYTES, "%.15s%.12s %s > %s", name,
             has_id ? dps_human_printf(" %u", layers->tunnel_id).text : "", source, destination);
}

static void describe_vlan(uint16_t vlan, char text[DPS_REWRITE_BYTES])
{
    if (vlan)
        snprintf(text, DPS_REWRITE_BYTES, "%u", vlan & ~DPS_HAS_VLAN);
}

void dps_leg_describe(const struct dps_leg *leg, enum dps_rewrite_kind kind,
                      char from[DPS_REWRITE_BYTES], char to[DPS_REWRITE_BYTES])
{
    *from = *to = '\0';
    if (kind == DPS_REWRITE_SOURCE || kind == DPS_REWRITE_DESTINATION) {
        const struct dps_packet_flow *before, *after;
        compare_tunnels(leg, &before, &after);
        describe_endpoint(leg, kind, endpoint_of(before, kind), endpoint_of(after, kind), from);
        describe_endpoint(leg, kind, endpoint_of(after, kind), endpoint_of(before, kind), to);
    } else if (kind == DPS_REWRITE_ENCAPSULATED || kind == DPS_REWRITE_DECAPSULATED) {
        describe_tunnel(leg, kind, kind == DPS_REWRITE_ENCAPSULATED ? to : from);
    } else if (kind == DPS_REWRITE_VLAN) {
        describe_vlan(leg->before->vlan, from);
        describe_vlan(leg->after->vlan, to);
    } else if (kind == DPS_REWRITE_DSCP) {
        snprintf(from, DPS_REWRITE_BYTES, "%u", leg->before->dscp);
        snprintf(to, DPS_REWRITE_BYTES, "%u", leg->after->dscp);
    }
}
