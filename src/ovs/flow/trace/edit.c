/* The actions that change a packet, its registers or its stack, and send it nowhere. */
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "ovs/flow/trace/walk.h"

#define BARE_PAYLOAD (UINT64_C(1) << 16) /* Or'ed with an Ethernet type, it is a packet type. */

#define MPLS_BOTTOM 0x100
#define MPLS_CLASS_SHIFT 9
#define MPLS_LABEL_SHIFT 12
#define MPLS_IPV6_NULL 2
#define MPLS_DEFAULT_TTL 64

/* The kernel's queues are the classes of the qdisc 1:, from 1:1 on. */
#define FIRST_QUEUE_PRIORITY 0x10001

static bool has_field(const struct dps_packet *packet, struct dps_subfield field)
{
    return dps_packet_has(packet, field.field->key->needs);
}

static void forget_field(struct dps_packet *packet, struct dps_subfield field)
{
    dps_packet_write(packet, field, &(struct dps_masked){ .bits = field.bits });
}

/* Whether the field says what kind of message the packet is, and that is a reply to ARP or a ping.
 */
static bool says_reply(const struct dps_packet *packet, struct dps_subfield field)
{
    const enum dps_prerequisite needs = field.field->key->needs;
    if (needs != DPS_NEEDS_ARP && needs != DPS_NEEDS_ICMP && needs != DPS_NEEDS_ICMPV6)
        return false;
    uint64_t value;
    const char *name = field.field->usual->text;
    return dps_packet_read_number(packet, field, &value) &&
           ((!strcmp(name, "arp_op") && value == ARPOP_REPLY) ||
            (dps_word_in(dps_slice_of(name), "icmp_type icmpv6_type") &&
             value ==
                 (dps_packet_has(packet, DPS_NEEDS_IPV4) ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY)));
}

static void set_field(struct dps_walk *walk, const struct dps_action *action)
{
    struct dps_packet *packet = &walk->state.packet;
    if (!dps_packet_has(packet, action->set.needs))
        return;
    const bool was_reply = says_reply(packet, action->set.to);
    if (action->is_garbled)
        forget_field(packet, action->set.to);
    else
        dps_packet_apply(packet, action->set.bits);
    if (!was_reply && says_reply(packet, action->set.to) && walk->lookup != DPS_NO_ID) {
        walk->state.is_reply = true;
        walk->state.replier = walk->lookup;
    }
}

/* A number that the model has made up for a port must not pass for a real one. */
static void read_field(const struct dps_walk *walk, struct dps_subfield field,
                       struct dps_masked *bits)
{
    dps_packet_read(&walk->state.packet, field, bits);
    if (dps_slot_is_port(field.at / 64) && field.bits < 16 &&
        dps_bridge_guesses_port(walk->state.bridge, walk->state.packet.slots[field.at / 64].value))
        *bits = (struct dps_masked){ .bits = field.bits };
}

static void move_field(struct dps_walk *walk, const struct dps_action *action)
{
    struct dps_packet *packet = &walk->state.packet;
    if (!has_field(packet, action->move.from) || !has_field(packet, action->move.to))
        return;
    struct dps_masked bits;
    read_field(walk, action->move.from, &bits);
    dps_packet_write(packet, action->move.to, &bits);
}

static void push_field(struct dps_walk *walk, struct dps_subfield field)
{
    struct dps_stack_entry *entry = dps_walk_alloc(walk, sizeof *entry);
    if (!entry)
        return;
    entry->below = walk->state.stack;
    entry->n_bytes = (entry->below ? entry->below->n_bytes : 0) + (field.bits + 7) / 8 + 1;
    read_field(walk, field, &entry->bits);
    walk->state.stack = entry;
}

static void pop_field(struct dps_walk *walk, struct dps_subfield field)
{
    const struct dps_stack_entry *top = walk->state.stack;
    if (!top) {
        dps_walk_say(walk, DPS_STEP_REMARK, "a pop finds the stack empty, and does nothing");
        return;
    }
    dps_packet_write(&walk->state.packet, field, &top->bits);
    walk->state.stack = top->below;
}

static void delete_option(struct dps_packet *packet, struct dps_subfield field)
{
    uint32_t slot = dps_whole_field(field.field).at / 64;
    if (slot < DPS_SLOT_TUN_OPTIONS)
        return;
    dps_packet_clear(packet, slot, slot + DPS_SLOTS_PER_TUNNEL_OPTION);
    packet->slots[DPS_SLOT_TUN_OPTION_MAP].value &= ~DPS_BIT(field.field->number);
}

/* False if the TTL has run out. */
static bool decrement(struct dps_walk *walk, const char *name)
{
    struct dps_subfield field = dps_field_called(name);
    uint64_t ttl;
    if (!dps_packet_read_number(&walk->state.packet, field, &ttl)) {
        dps_walk_lack_bits(walk, "its %s is not known, and may run out", name)->is_tentative = true;
        return true;
    }
    if (ttl > 1) {
        dps_packet_write_number(&walk->state.packet, field, ttl - 1);
        return true;
    }
    dps_walk_say(walk, DPS_STEP_CONTROLLER, "its TTL runs out (%s=%u)", name, (unsigned)ttl)
        ->controller = NULL;
    return false;
}

static void push_vlan(struct dps_packet *packet)
{
    packet->slots[DPS_SLOT_INNER_VLAN_TCI] = packet->slots[DPS_SLOT_VLAN_TCI];
    dps_packet_set(packet, DPS_SLOT_VLAN_TCI, DPS_VLAN_PRESENT);
}

static void pop_vlan(struct dps_packet *packet)
{
    if (!dps_packet_has(packet, DPS_NEEDS_VLAN))
        return;
    bool has_inner = dps_packet_get(packet, DPS_SLOT_INNER_VLAN_TCI) & DPS_VLAN_PRESENT;
    packet->slots[DPS_SLOT_VLAN_TCI] =
        has_inner ? packet->slots[DPS_SLOT_INNER_VLAN_TCI] : (struct dps_packet_slot){ 0 };
    dps_packet_set(packet, DPS_SLOT_INNER_VLAN_TCI, 0);
}

static unsigned count_labels(const struct dps_packet *packet)
{
    unsigned n = 0;
    for (unsigned i = 0; i < DPS_N_MPLS_LABELS && dps_packet_has(packet, DPS_NEEDS_MPLS); i++) {
        uint64_t entry = dps_packet_get(packet, DPS_SLOT_MPLS + i);
        if (entry & MPLS_BOTTOM)
            return i + 1;
        n += entry != 0;
    }
    return n;
}

static uint64_t first_label(const struct dps_packet *packet)
{
    if (!dps_packet_has(packet, DPS_NEEDS_IP))
        return MPLS_BOTTOM | MPLS_DEFAULT_TTL;
    uint64_t label = dps_packet_has(packet, DPS_NEEDS_IPV6) ? MPLS_IPV6_NULL : 0;
    uint64_t traffic_class = dps_packet_get(packet, DPS_SLOT_IP_TOS) >> 2 & 7;
    return label << MPLS_LABEL_SHIFT | traffic_class << MPLS_CLASS_SHIFT | MPLS_BOTTOM |
           (dps_packet_get(packet, DPS_SLOT_IP_TTL) ?: MPLS_DEFAULT_TTL);
}

/* The headers under the label stay in the packet, where no flow can match them until it is popped.
 */
static void push_mpls(struct dps_walk *walk, uint64_t ethertype)
{
    struct dps_packet *packet = &walk->state.packet;
    unsigned n = count_labels(packet);
    if (n == DPS_N_MPLS_LABELS) {
        dps_walk_give_up(walk, DPS_STEP_FAULT, "it would get more than %u MPLS labels", n);
        return;
    }
    for (unsigned i = n; i; i--)
        packet->slots[DPS_SLOT_MPLS + i] = packet->slots[DPS_SLOT_MPLS + i - 1];
    dps_packet_set(packet, DPS_SLOT_MPLS,
                   n ? dps_packet_get(packet, DPS_SLOT_MPLS) & ~(uint64_t)MPLS_BOTTOM
                     : first_label(packet));
    dps_packet_set(packet, DPS_SLOT_ETH_TYPE, ethertype);
}

static void pop_mpls(struct dps_walk *walk, uint64_t ethertype)
{
    struct dps_packet *packet = &walk->state.packet;
    unsigned n = count_labels(packet);
    if (!n)
        return;
    if (n == DPS_N_MPLS_LABELS && !(dps_packet_get(packet, DPS_SLOT_MPLS + n - 1) & MPLS_BOTTOM)) {
        dps_walk_give_up(walk, DPS_STEP_FAULT, "it has more than %u MPLS labels", n);
        return;
    }
    for (unsigned i = 1; i < n; i++)
        packet->slots[DPS_SLOT_MPLS + i - 1] = packet->slots[DPS_SLOT_MPLS + i];
    dps_packet_set(packet, DPS_SLOT_MPLS + n - 1, 0);
    dps_packet_set(packet, DPS_SLOT_ETH_TYPE, ethertype);
}

/* False unless the header is Ethernet's. */
static bool encapsulate(struct dps_walk *walk, const struct dps_action *action)
{
    struct dps_packet *packet = &walk->state.packet;
    bool is_ethernet = dps_packet_has(packet, DPS_NEEDS_ETHERNET);
    if (action->type == DPS_ACTION_DECAP ? !is_ethernet
                                         : !dps_slice_is(action->encap.header, "ethernet"))
        return false;
    uint64_t ethertype = dps_packet_ethertype(packet);
    if (action->type == DPS_ACTION_DECAP ? dps_packet_has(packet, DPS_NEEDS_VLAN) : is_ethernet) {
        dps_walk_give_up(walk, DPS_STEP_FAULT, "%.*s does not fit this packet",
                         DPS_SLICE_ARGS(action->text));
        return true;
    }
    dps_packet_clear(packet, DPS_SLOT_PACKET_TYPE, DPS_SLOT_ETH_TYPE);
    dps_packet_set(packet, DPS_SLOT_ETH_TYPE, ethertype);
    if (action->type == DPS_ACTION_DECAP)
        dps_packet_set(packet, DPS_SLOT_PACKET_TYPE, BARE_PAYLOAD | ethertype);
    return true;
}

bool dps_walk_edit(struct dps_walk *walk, const struct dps_action *action)
{
    struct dps_packet *packet = &walk->state.packet;
    switch (action->type) {
    case DPS_ACTION_SET:
        set_field(walk, action);
        break;
    case DPS_ACTION_MOVE:
        move_field(walk, action);
        break;
    case DPS_ACTION_PUSH:
        push_field(walk, action->field);
        break;
    case DPS_ACTION_POP:
        pop_field(walk, action->field);
        break;
    case DPS_ACTION_DELETE_FIELD:
        delete_option(packet, action->field);
        break;
    case DPS_ACTION_SET_QUEUE:
        dps_packet_set(packet, DPS_SLOT_SKB_PRIORITY, FIRST_QUEUE_PRIORITY + action->number);
        break;
    case DPS_ACTION_POP_QUEUE:
        packet->slots[DPS_SLOT_SKB_PRIORITY] = walk->query->packet.slots[DPS_SLOT_SKB_PRIORITY];
        break;
    case DPS_ACTION_DEC_TTL:
        return !dps_packet_has(packet, DPS_NEEDS_IP) || decrement(walk, "nw_ttl");
    case DPS_ACTION_DEC_MPLS_TTL:
        return dps_packet_has(packet, DPS_NEEDS_MPLS) && decrement(walk, "mpls_ttl");
    case DPS_ACTION_DEC_NSH_TTL:
        return dps_packet_has(packet, DPS_NEEDS_NSH) && decrement(walk, "nsh_ttl");
    case DPS_ACTION_PUSH_VLAN:
        push_vlan(packet);
        break;
    case DPS_ACTION_POP_VLAN:
        pop_vlan(packet);
        break;
    case DPS_ACTION_PUSH_MPLS:
        push_mpls(walk, action->number);
        break;
    case DPS_ACTION_POP_MPLS:
        pop_mpls(walk, action->number);
        break;
    default:
        if (!encapsulate(walk, action))
            dps_walk_give_up(walk, DPS_STEP_DOUBT, "dpscope does not follow %.200s",
                             action->type == DPS_ACTION_ENCAP ? "encap of NSH or MPLS"
                                                              : "decap of NSH or MPLS");
    }
    if (packet->overflowed)
        dps_walk_give_up(walk, DPS_STEP_DOUBT,
                         "it gets more tunnel options than a switch can hold");
    return true;
}
