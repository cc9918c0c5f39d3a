#include "ovs/flow/analysis/exits.h"

/* What the earlier actions have done to a packet.  Those in a clone() or a sample() work on a copy
 * of this. */
struct packet {
    struct dps_slice remote;      /* The remote address of its tunnel, or empty. */
    struct dps_slice tunnel_port; /* The first port that it was sent to after set(tunnel()). */
    bool is_pushed;               /* The outer header is on it, whichever port it leaves by. */
    bool is_conditional;
};

struct exit_reader {
    dps_exits *exits;
    bool failed;
};

struct dps_slice dps_upcall_reason(const struct dps_value *action)
{
    for (const struct dps_value *member = action->first; member; member = member->next) {
        if (dps_word_in(member->name, "controller sFlow flow_sample ipfix slow_path"))
            return member->name;
    }
    return action->name;
}

static void add_exit(struct exit_reader *reader, const struct packet *packet,
                     enum dps_exit_kind kind, struct dps_slice name)
{
    reader->failed |= !dps_array_push(reader->exits,
                                      (struct dps_flow_exit){ kind, name, packet->is_conditional });
}

/* The kernel's set(tunnel()) has no effect on an ordinary port.  A dump does not tell a port's
 * type, but ovs-vswitchd outputs to the tunnel's port right after that action. */
static void add_output(struct exit_reader *reader, struct packet *packet, struct dps_slice port)
{
    if (!packet->tunnel_port.len)
        packet->tunnel_port = port;
    if (packet->remote.len && (packet->is_pushed || dps_slice_equal(port, packet->tunnel_port)))
        add_exit(reader, packet, DPS_EXIT_TUNNEL, packet->remote);
    else
        add_exit(reader, packet, DPS_EXIT_PORT, port);
}

static const struct dps_value *either_member(const struct dps_value *value, const char *name,
                                             const char *other_name)
{
    return value ? dps_value_member(value, name) ?: dps_value_member(value, other_name) : NULL;
}

static void note_tunnel(struct packet *packet, const struct dps_value *action)
{
    bool is_pushed = dps_slice_is(action->name, "tnl_push");
    const struct dps_value *outer =
        is_pushed ? either_member(dps_value_member(action, "header"), "ipv4", "ipv6")
                  : dps_value_member(action, "tunnel");
    const struct dps_value *remote = either_member(outer, "ipv6_dst", "dst");
    if (remote)
        *packet = (struct packet){ remote->text, .is_pushed = is_pushed,
                                   .is_conditional = packet->is_conditional };
}

static bool samples_all(const struct dps_value *action)
{
    const struct dps_value *share = dps_value_member(action, "sample");
    return share && dps_slice_starts(share->text, "100");
}

static void read_action(struct exit_reader *reader, struct packet *packet,
                        const struct dps_value *action);

/* Reads the actions within 'value', which work on a copy of the packet. */
static void read_members(struct exit_reader *reader, struct packet packet,
                         const struct dps_value *value)
{
    for (const struct dps_value *member = value->first; member; member = member->next)
        read_action(reader, &packet, member);
}

static void read_action(struct exit_reader *reader, struct packet *packet,
                        const struct dps_value *action)
{
    enum dps_flow_role role = dps_value_role(action);
    if (!action->is_action) {
        read_members(reader, *packet, action);
    } else if (role == DPS_FLOW_ROLE_OUTPUT) {
        add_output(reader, packet, action->text);
    } else if (role == DPS_FLOW_ROLE_RECIRC) {
        add_exit(reader, packet, DPS_EXIT_RECIRC, action->text);
    } else if (role == DPS_FLOW_ROLE_UPCALL) {
        add_exit(reader, packet, DPS_EXIT_USERSPACE, dps_upcall_reason(action));
    } else if (dps_slice_is(action->name, "tnl_pop")) {
        add_exit(reader, packet, DPS_EXIT_DECAP, action->text);
    } else if (role == DPS_FLOW_ROLE_GROUP) {
        add_exit(reader, packet, DPS_EXIT_BOND, action->text);
    } else if (dps_word_in(action->name, "set tnl_push")) {
        note_tunnel(packet, action);
    } else if (dps_slice_is(action->name, "meter")) {
        packet->is_conditional = true;
    } else {
        struct packet copy = *packet;
        copy.is_conditional |= !dps_slice_is(action->name, "clone") && !samples_all(action);
        read_members(reader, copy, action);
        /* A packet whose TTL has run out takes the inner actions in place of the rest. */
        packet->is_conditional |= dps_slice_is(action->name, "dec_ttl");
    }
}

void dps_exits_read(dps_exits *exits, struct dps_dissector *dissector)
{
    struct exit_reader reader = { exits };
    struct packet packet = { 0 };
    exits->n = 0;
    dps_items *tail = dps_dissect_tail(dissector);
    DPS_EACH (item, tail)
        read_action(&reader, &packet, dps_item_value(dissector, item));
    dissector->failed |= reader.failed;
}
