/* Takes a packet from table to table, and runs the actions that decide where it goes. */
#include <inttypes.h>

#include "ovs/flow/trace/walk.h"

/* The limits of Open vSwitch for one pass.  Only a jump that goes to no later table deepens. */
#define DEEPEST_RECURSION 64
#define MOST_RESUBMITS 4096
#define MOST_STACK_BYTES 65536

/* Our own limit on lookups and clones within each other, which keeps us within our stack. */
#define DEEPEST_NESTING 5000

static void run_actions(struct dps_walk *walk, struct dps_actions actions);

static bool is_within_limits(struct dps_walk *walk)
{
    if (walk->depth >= DEEPEST_RECURSION)
        dps_walk_give_up(walk, DPS_STEP_FAULT, "it loops: the switch stops at a depth of %d",
                         DEEPEST_RECURSION);
    else if (walk->n_lookups >= MOST_RESUBMITS)
        dps_walk_give_up(walk, DPS_STEP_FAULT, "it takes more than the %d resubmits of a switch",
                         MOST_RESUBMITS);
    else if (walk->state.stack && walk->state.stack->n_bytes >= MOST_STACK_BYTES)
        dps_walk_give_up(walk, DPS_STEP_FAULT, "it fills the 64 kB of the switch's stack");
    return !walk->has_fault;
}

static void enter_table(struct dps_walk *walk, uint32_t table, uint64_t in_port, bool with_ct)
{
    struct dps_packet *packet = &walk->state.packet;
    if (dps_packet_get(packet, DPS_SLOT_IP_FRAG) &&
        walk->state.bridge->dump->config.fragments == DPS_FRAGMENTS_DROPPED) {
        dps_walk_say(walk, DPS_STEP_DEAD_END, "the bridge is set to drop fragments");
        return;
    }
    const uint32_t caller = walk->lookup, own_table = walk->table;
    const struct dps_flow *flow = dps_walk_look_up(walk, table, in_port, with_ct);
    const bool was_in_bucket = walk->is_in_bucket;
    walk->table = table;
    walk->is_in_bucket = false;
    if (flow)
        run_actions(walk, dps_bridge_actions(walk->state.bridge, flow));
    walk->is_in_bucket = was_in_bucket;
    dps_walk_show_changes(walk);
    walk->table = own_table;
    walk->lookup = caller;
}

static void resubmit(struct dps_walk *walk, uint32_t table, uint64_t in_port, bool with_ct)
{
    if (!is_within_limits(walk))
        return;
    const struct dps_packet *packet = &walk->state.packet;
    if (with_ct &&
        !(dps_packet_get(packet, DPS_SLOT_CT_IP_PROTO) && dps_packet_has(packet, DPS_NEEDS_IP))) {
        dps_walk_lack_bits(walk,
                           "a resubmit goes by the connection's first packet, which is not known");
        return;
    }
    bool deepens = table <= walk->table;
    walk->depth += deepens;
    walk->n_lookups++;
    enter_table(walk, table, in_port, with_ct);
    walk->depth -= deepens;
}

static void jump(struct dps_walk *walk, const struct dps_action *action)
{
    const struct dps_dump *dump = walk->state.bridge->dump;
    uint32_t table = dps_dump_resolve_table(dump, action->jump.table, walk->table);
    table = table ?: walk->state.bridge->entry;
    if (table == DPS_NO_ID)
        dps_walk_miss_named_table(walk, action->jump.table.text);
    else if (walk->is_in_bucket && dump->tables.keys.n &&
             !dps_bridge_table(walk->state.bridge, table))
        dps_walk_say(walk, DPS_STEP_DOUBT,
                     "a group sends it to table %" PRIu32 ", but the flows have the names of their "
                     "tables (ovs-ofctl --names dump-groups has them too)",
                     table);
    else
        resubmit(walk, table, action->jump.port.number, action->jump.with_ct);
}

/* Ends the way of a packet or of a copy of it. */
static void run_action_set(struct dps_walk *walk)
{
    if (!walk->is_paused && walk->state.action_set) {
        struct dps_actions actions = dps_walk_order_set(walk, walk->state.action_set);
        const uint32_t own_lookup = walk->lookup;
        walk->state.action_set = NULL;
        walk->lookup = walk->latest_lookup;
        walk->position = dps_mix_position(walk->position, DPS_ACTION_WRITE_ACTIONS);
        run_actions(walk, actions);
        walk->lookup = own_lookup;
    }
    walk->exits &= !walk->is_paused;
    walk->is_paused = false;
}

static void void_steps_from(struct dps_walk *walk, size_t first)
{
    for (struct dps_step *step = walk->path->steps.at + first;
         step < walk->path->steps.at + walk->path->steps.n; step++)
        step->is_void = step->kind == DPS_STEP_OUTPUT || step->kind == DPS_STEP_CONTROLLER;
}

static void cross_patch(struct dps_walk *walk, struct dps_bridge *bridge,
                        const struct dps_bridge_port *port)
{
    const bool was_tracked = walk->is_tracked;
    struct dps_packet_state *saved = dps_walk_save(walk);
    struct dps_packet *packet = &walk->state.packet;
    walk->state.bridge = bridge;
    walk->state.stack = NULL;
    walk->state.action_set = NULL;
    dps_packet_set(packet, DPS_SLOT_IN_PORT, port->number);
    dps_packet_set(packet, DPS_SLOT_ACTSET_OUTPUT, DPS_PORT_UNSET);
    dps_packet_clear(packet, DPS_FIRST_PIPELINE_SLOT, DPS_FIRST_CT_SLOT);
    dps_packet_clear(packet, DPS_FIRST_TUNNEL_SLOT, DPS_N_SLOTS);
    dps_walk_clear_conntrack(walk);
    dps_packet_copy(&walk->shown, packet);

    /* The other bridge's first table counts as no later than any of this one's. */
    const uint32_t own_table = walk->table;
    walk->table = UINT32_MAX;
    resubmit(walk, bridge->entry, DPS_PORT_IN_PORT, false);
    walk->table = bridge->entry;
    run_action_set(walk);
    walk->table = own_table;

    /* Nothing that has happened in the other bridge stops this one. */
    dps_walk_restore(walk, saved);
    walk->is_tracked = was_tracked;
    walk->exits = walk->has_fault = false;
}

static void send_out(struct dps_walk *walk, uint64_t port)
{
    struct dps_bridge *peer_bridge;
    const struct dps_bridge_port *peer = dps_walk_leave(walk, port, &peer_bridge);
    if (peer)
        cross_patch(walk, peer_bridge, peer);
}

static void flood(struct dps_walk *walk, bool to_all)
{
    const struct dps_bridge_config *config = &walk->state.bridge->dump->config;
    if (!config->has_all_ports) {
        dps_walk_say(walk, DPS_STEP_DOUBT, "it is flooded to ports that the input does not list");
        return;
    }
    const uint64_t position = walk->position;
    DPS_EACH (port, &config->ports) {
        walk->position = dps_mix_position(position, port->number);
        if (port->number != DPS_NO_ID && (to_all || !port->no_flood) &&
            port->number != dps_packet_get(&walk->state.packet, DPS_SLOT_IN_PORT))
            send_out(walk, port->number);
    }
}

static void output(struct dps_walk *walk, uint64_t port)
{
    static const struct dps_controller_action plain_controller = { UINT16_MAX };
    const struct dps_packet_slot in_port = walk->state.packet.slots[DPS_SLOT_IN_PORT];
    if (in_port.unknown) {
        dps_walk_lack_bits(walk, "it is sent out, and its in_port is not known");
    } else if (port == DPS_PORT_IN_PORT) {
        send_out(walk, in_port.value);
    } else if (port == DPS_PORT_TABLE) {
        resubmit(walk, walk->state.bridge->entry, DPS_PORT_IN_PORT, false);
    } else if (port == DPS_PORT_NORMAL) {
        dps_walk_normal(walk);
    } else if (port == DPS_PORT_FLOOD || port == DPS_PORT_ALL) {
        flood(walk, port == DPS_PORT_ALL);
    } else if (port == DPS_PORT_CONTROLLER) {
        dps_walk_controller(walk, &plain_controller);
    } else if (port == DPS_PORT_NONE) {
        dps_walk_say(walk, DPS_STEP_DEAD_END, "it is sent to no port");
    } else if (port == in_port.value) {
        dps_buf_puts(&walk->words, "a switch does not send a packet back out of its in_port, ");
        dps_put_port_name(&walk->words, walk->state.bridge, port);
        dps_walk_add_words(walk, DPS_STEP_DEAD_END);
    } else {
        send_out(walk, port);
    }
}

static bool can_truncate(const struct dps_walk *walk, uint64_t number)
{
    const struct dps_bridge_port *port = dps_bridge_port_at(walk->state.bridge, number);
    return port ? !port->peer : number < DPS_FIRST_RESERVED_PORT || number == DPS_PORT_LOCAL;
}

static void output_to_field(struct dps_walk *walk, struct dps_subfield field)
{
    uint64_t port;
    if (!dps_packet_read_number(&walk->state.packet, field, &port))
        dps_walk_lack_bits(walk, "it is sent to the port in %s, which is not known",
                           field.field->text);
    else if (port > UINT16_MAX)
        dps_walk_say(walk, DPS_STEP_DEAD_END, "%s has %#" PRIx64 ", which is no port",
                     field.field->text, port);
    else
        output(walk, port);
}

/* A bucket works on a copy of the packet, but shares the stack and the action set. */
static void run_bucket(struct dps_walk *walk, const struct dps_bucket *bucket, uint64_t id)
{
    struct dps_actions actions =
        dps_walk_order_set(walk, &(struct dps_written_actions){ .actions = bucket->actions });
    struct dps_packet_state *saved = dps_walk_save(walk);
    if (!actions.n)
        dps_walk_say(walk, DPS_STEP_DEAD_END,
                     "bucket %" PRIu64 " of group %" PRIu64 " has no output", bucket->id, id);
    const bool was_in_bucket = walk->is_in_bucket;
    walk->depth++;
    walk->is_in_bucket = true;
    run_actions(walk, actions);
    walk->is_in_bucket = was_in_bucket;
    walk->depth--;
    if (saved) {
        saved->stack = walk->state.stack;
        saved->action_set = walk->state.action_set;
    }
    dps_walk_restore(walk, saved);
    walk->exits = walk->is_paused = false;
}

static void run_group(struct dps_walk *walk, uint64_t id)
{
    struct dps_group group;
    if (!is_within_limits(walk))
        return;
    if (!dps_bridge_group(walk->state.bridge, id, &group) || group.is_garbled) {
        dps_walk_say(walk, DPS_STEP_DOUBT, "it goes to group %" PRIu64 ", which %s", id,
                     dps_find_numbered(&walk->state.bridge->dump->config.groups, id)
                         ? "is cut short in the input"
                         : "the input lacks (ovs-ofctl dump-groups lists it)");
        return;
    }
    const struct dps_bucket *picked =
        group.type == DPS_GROUP_ALL ? NULL : dps_walk_pick_bucket(walk, id, &group);
    if (!group.buckets.n || (group.type != DPS_GROUP_ALL && !picked))
        dps_walk_say(walk, DPS_STEP_DEAD_END, "group %" PRIu64 " has no %sbucket", id,
                     group.buckets.n ? "live " : "");
    const uint64_t position = walk->position;
    DPS_EACH (bucket, &group.buckets) {
        walk->position = dps_mix_position(position, (uintptr_t)bucket);
        if (!walk->has_fault && (group.type == DPS_GROUP_ALL || bucket == picked))
            run_bucket(walk, bucket, id);
    }
}

static void run_bundle(struct dps_walk *walk, const struct dps_action *action)
{
    uint64_t port = dps_walk_pick_member(walk, action);
    if (action->bundle->to.bits)
        dps_packet_write_number(&walk->state.packet, action->bundle->to, port);
    else if (port == DPS_PORT_NONE)
        dps_walk_say(walk, DPS_STEP_DEAD_END, "no port of the bundle is up");
    else
        output(walk, port);
}

static void run_multipath(struct dps_walk *walk, const struct dps_action *action)
{
    uint32_t n_links = (uint32_t)DPS_MIN(action->choice.limit, UINT32_MAX);
    uint32_t link = dps_walk_choose(walk, dps_hash_name(action->text), n_links);
    if (n_links > 1)
        dps_walk_say(walk, DPS_STEP_CHOICE, "if multipath selects link %u", link);
    dps_packet_write_number(&walk->state.packet, action->choice.to, link);
}

/* Only for such a clone does a switch remember whether the original was tracked. */
static bool needs_datapath_clone(struct dps_actions actions)
{
    DPS_EACH (action, &actions) {
        enum dps_action_type type = action->type;
        if (type == DPS_ACTION_CT || type == DPS_ACTION_METER || type == DPS_ACTION_ENCAP ||
            type == DPS_ACTION_DECAP || type == DPS_ACTION_DEC_NSH_TTL ||
            (type == DPS_ACTION_OUTPUT && action->output.max_len))
            return true;
    }
    return false;
}

static void run_clone(struct dps_walk *walk, struct dps_actions actions)
{
    const bool was_tracked = walk->is_tracked;
    const uint32_t lookup = walk->lookup;
    struct dps_packet_state *saved = dps_walk_save(walk);
    walk->last_step = lookup;
    run_actions(walk, actions);
    run_action_set(walk);
    dps_walk_restore(walk, saved);
    walk->is_tracked = needs_datapath_clone(actions) ? was_tracked : walk->is_tracked;
}

/* The datapath makes the test, so the actions after it work on a copy of the packet. */
static void check_length(struct dps_walk *walk, const struct dps_action *action,
                         struct dps_actions rest)
{
    const bool was_tracked = walk->is_tracked;
    struct dps_packet_state *saved = dps_walk_save(walk);
    bool is_longer = dps_walk_is_longer(walk, action->choice.limit);
    walk->position = dps_mix_position(walk->position, is_longer);
    walk->last_step = walk->lookup;
    walk->state.action_set = NULL;
    dps_packet_write_number(&walk->state.packet, action->choice.to, is_longer);
    run_actions(walk, rest);
    run_action_set(walk);
    dps_walk_restore(walk, saved);
    walk->is_tracked = was_tracked;
}

/* A write of a value that someone has blanked out only makes its field unknown. */
static bool is_understood(const struct dps_action *action)
{
    return action->type != DPS_ACTION_UNKNOWN &&
           (!action->is_garbled || (action->type == DPS_ACTION_SET && action->set.to.bits));
}

/* False if the rest of the list is skipped.  One switch has every type, so that the compiler names
 * a new one that it lacks. */
/* NOLINTNEXTLINE(readability-function-size) */
static bool run_action(struct dps_walk *walk, const struct dps_action *action,
                       struct dps_actions rest)
{
    switch (is_understood(action) ? action->type : DPS_ACTION_UNKNOWN) {
    case DPS_ACTION_UNKNOWN:
        dps_walk_say(walk, DPS_STEP_DOUBT, "dpscope does not understand the action %.*s",
                     DPS_SLICE_ARGS(dps_slice_take(action->text, 200)));
        break;
    case DPS_ACTION_OUTPUT:
    case DPS_ACTION_ENQUEUE:
        if (action->output.max_len && !can_truncate(walk, action->output.port.number))
            dps_walk_say(walk, DPS_STEP_DEAD_END,
                         "a switch cannot truncate a packet for that port");
        else
            output(walk, action->output.port.number);
        break;
    case DPS_ACTION_OUTPUT_FIELD:
        output_to_field(walk, action->field);
        break;
    case DPS_ACTION_CONTROLLER:
        dps_walk_controller(walk, action->controller);
        break;
    case DPS_ACTION_GROUP:
        run_group(walk, action->number);
        break;
    case DPS_ACTION_BUNDLE:
        run_bundle(walk, action);
        break;
    case DPS_ACTION_MULTIPATH:
        run_multipath(walk, action);
        break;
    case DPS_ACTION_RESUBMIT:
    case DPS_ACTION_GOTO_TABLE:
        jump(walk, action);
        break;
    case DPS_ACTION_CT:
        dps_walk_ct(walk, action->ct);
        break;
    case DPS_ACTION_CT_CLEAR:
        if (walk->is_tracked)
            dps_walk_clear_conntrack(walk);
        break;
    case DPS_ACTION_CLONE:
        run_clone(walk, action->nested);
        break;
    case DPS_ACTION_CHECK_PKT_LARGER:
        check_length(walk, action, rest);
        return false;
    case DPS_ACTION_WRITE_ACTIONS:
        walk->state.action_set =
            dps_walk_write_actions(walk, walk->state.action_set, action->nested);
        break;
    case DPS_ACTION_CLEAR_ACTIONS:
        walk->state.action_set = NULL;
        dps_packet_set(&walk->state.packet, DPS_SLOT_ACTSET_OUTPUT, DPS_PORT_UNSET);
        break;
    case DPS_ACTION_EXIT:
        walk->exits = true;
        break;
    case DPS_ACTION_METER:
        dps_walk_meter(walk, action->number);
        break;
    case DPS_ACTION_LEARN:
        dps_walk_learn(walk, action);
        break;
    case DPS_ACTION_DROP:
    case DPS_ACTION_CONJUNCTION:
    case DPS_ACTION_FIN_TIMEOUT:
    case DPS_ACTION_SAMPLE:
    case DPS_ACTION_NOTE:
        break;
    case DPS_ACTION_SET:
    case DPS_ACTION_MOVE:
    case DPS_ACTION_PUSH:
    case DPS_ACTION_POP:
    case DPS_ACTION_DELETE_FIELD:
    case DPS_ACTION_SET_QUEUE:
    case DPS_ACTION_POP_QUEUE:
    case DPS_ACTION_DEC_TTL:
    case DPS_ACTION_DEC_MPLS_TTL:
    case DPS_ACTION_DEC_NSH_TTL:
    case DPS_ACTION_PUSH_VLAN:
    case DPS_ACTION_POP_VLAN:
    case DPS_ACTION_PUSH_MPLS:
    case DPS_ACTION_POP_MPLS:
    case DPS_ACTION_ENCAP:
    case DPS_ACTION_DECAP:
        return dps_walk_edit(walk, action);
    }
    return true;
}

static void run_actions(struct dps_walk *walk, struct dps_actions actions)
{
    if (++walk->nesting > DEEPEST_NESTING)
        dps_walk_give_up(walk, DPS_STEP_DOUBT, "its actions nest deeper than the limit of %d",
                         DEEPEST_NESTING);
    const uint64_t position = walk->position;
    for (size_t i = 0; i < actions.n && !walk->has_fault && !walk->exits; i++) {
        walk->position = dps_mix_position(position, i);
        dps_walk_spend(walk, 1);
        if (walk->has_fault ||
            !run_action(walk, &actions.at[i],
                        (struct dps_actions){ actions.at + i + 1, actions.n - i - 1 }))
            break;
    }
    walk->position = position;
    walk->nesting--;
}

void dps_walk_pass(struct dps_walk *walk, uint32_t table)
{
    const size_t first_step = walk->path->steps.n, n_waiting = walk->recirculations.n;
    walk->depth = walk->n_lookups = 0;
    walk->exits = walk->is_paused = walk->has_fault = false;
    walk->last_step = DPS_NO_ID;
    walk->table = table;
    walk->outer_destination[0] = walk->state.packet.slots[DPS_SLOT_TUN_DST];
    memcpy(walk->outer_destination + 1, &walk->state.packet.slots[DPS_SLOT_TUN_IPV6_DST],
           2 * sizeof *walk->outer_destination);

    enter_table(walk, table, DPS_PORT_IN_PORT, false);
    run_action_set(walk);
    dps_walk_end_copy(walk);
    if (walk->has_fault) {
        void_steps_from(walk, first_step);
        walk->recirculations.n = n_waiting;
    }
}
