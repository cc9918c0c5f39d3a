/* Finds the flow that takes a packet in one table, and says what makes that uncertain. */
#include "ovs/flow/drop/ovn_flows.h"
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/trace/walk.h"

static struct dps_lookup classify(struct dps_walk *walk, uint32_t table, uint64_t in_port)
{
    struct dps_packet *packet = &walk->state.packet;
    const struct dps_packet_slot own_port = packet->slots[DPS_SLOT_IN_PORT];
    const struct dps_packet_slot source = packet->slots[DPS_SLOT_TP_SRC];
    const struct dps_packet_slot destination = packet->slots[DPS_SLOT_TP_DST];
    if (in_port != DPS_PORT_IN_PORT)
        dps_packet_set(packet, DPS_SLOT_IN_PORT, in_port);
    if (dps_packet_get(packet, DPS_SLOT_IP_FRAG) &&
        walk->state.bridge->dump->config.fragments == DPS_FRAGMENTS_NORMAL)
        dps_packet_clear(packet, DPS_SLOT_TP_SRC, DPS_SLOT_TP_DST + 1);
    struct dps_lookup found = dps_bridge_lookup(walk->state.bridge, table, packet);
    packet->slots[DPS_SLOT_IN_PORT] = own_port;
    packet->slots[DPS_SLOT_TP_SRC] = source;
    packet->slots[DPS_SLOT_TP_DST] = destination;
    return found;
}

static bool acts_alike(const struct dps_lookup *found)
{
    return dps_slice_equal(dps_flow_actions(found->flow), dps_flow_actions(found->rival));
}

/* A switch dumps first the one of two equal flows that it takes.  Of flows that someone has written
 * down, it may take either. */
static void settle_tie(struct dps_walk *walk, struct dps_lookup *found)
{
    if (!found->rival || found->flow->dumped || acts_alike(found))
        return;
    if (dps_walk_choose(walk, (uintptr_t)found->flow, 2))
        found->flow = found->rival;
    found->rival = NULL;
    dps_walk_say(walk, DPS_STEP_CHOICE, "if line %u wins over another flow of its priority",
                 found->flow->line);
}

/* Whether the dump is OVN's and ends no later than 'table', before the tables that lead out. */
static bool is_cut_before(struct dps_walk *walk, uint32_t table)
{
    struct dps_bridge *bridge = walk->state.bridge;
    if (bridge->last_table > table || bridge->last_table >= DPS_OVN_LOOPBACK_TABLE ||
        !dps_packet_register(&walk->state.packet, DPS_OVN_IN_PORT_REG))
        return false;
    const struct dps_switch_table *first = dps_bridge_table(bridge, DPS_OVN_FIRST_LOGICAL_TABLE);
    const struct dps_flow *flow = first ? first->flows.at[0] : NULL;
    return flow && flow->dumped && flow->cookie && dps_ovn_match_read(flow).datapath;
}

static void add_doubts(struct dps_walk *walk, uint32_t table, const struct dps_lookup *found)
{
    const struct dps_bridge *bridge = walk->state.bridge;
    uint32_t damaged_line = dps_bridge_damage_in(bridge, table);
    if (found->doubt)
        dps_walk_lack_bits(walk,
                           "the flow of line %u may match, but that depends on something not known",
                           found->doubt->line)
            ->is_tentative = true;
    if (damaged_line)
        dps_walk_say(walk, DPS_STEP_DOUBT, "the damaged flow of line %u may match", damaged_line)
            ->is_tentative = true;
    if (!found->flow && is_cut_before(walk, table))
        dps_walk_say(walk, DPS_STEP_DOUBT,
                     "the dump is cut short: it ends in table %u, and OVN's flows go on from there",
                     bridge->last_table);
    if (found->rival && !acts_alike(found))
        dps_walk_say(walk, DPS_STEP_REMARK,
                     "line %u matches too, at the same priority; a switch takes the one that it "
                     "dumps first",
                     found->rival->line);
    if (dps_walk_meets_learned_flow(walk, table))
        dps_walk_say(walk, DPS_STEP_DOUBT, "it may match a flow that its own learn action adds")
            ->is_tentative = true;
}

/* OVN floods by one resubmit for each logical port, with no clone around it.  So a copy has ended
 * if its lookups have returned, and the next is for another port. */
static void end_flooded_copy(struct dps_walk *walk)
{
    if (walk->last_step == DPS_NO_ID || walk->last_step == walk->lookup)
        return;
    struct dps_step *last = &walk->path->steps.at[walk->last_step];
    last->is_last |=
        last->kind == DPS_STEP_LOOKUP && last->lookup.datapath && last->lookup.out_port &&
        last->lookup.out_port != dps_packet_register(&walk->state.packet, DPS_OVN_OUT_PORT_REG);
}

static struct dps_step *add_lookup(struct dps_walk *walk, uint32_t table,
                                   const struct dps_flow *flow)
{
    const struct dps_packet *packet = &walk->state.packet;
    end_flooded_copy(walk);
    struct dps_step *step = dps_walk_add(walk, DPS_STEP_LOOKUP, (uintptr_t)flow + table);
    step->lookup.flow = flow;
    step->lookup.table = table;
    step->lookup.datapath = dps_packet_get(packet, DPS_SLOT_METADATA);
    step->lookup.in_port = dps_packet_register(packet, DPS_OVN_IN_PORT_REG);
    step->lookup.out_port = dps_packet_register(packet, DPS_OVN_OUT_PORT_REG);
    walk->position = step->position;
    walk->lookup = walk->latest_lookup = step == &walk->spare ? DPS_NO_ID : walk->last_step;
    return step;
}

const struct dps_flow *dps_walk_look_up(struct dps_walk *walk, uint32_t table, uint64_t in_port,
                                        bool with_ct)
{
    if (with_ct)
        dps_swap_connection_tuple(&walk->state.packet);
    struct dps_lookup found = classify(walk, table, in_port);
    if (with_ct)
        dps_swap_connection_tuple(&walk->state.packet);
    dps_walk_spend(walk, 2 * found.n_conjunctions);
    settle_tie(walk, &found);
    add_lookup(walk, table, found.flow);
    add_doubts(walk, table, &found);
    return found.flow;
}

void dps_walk_miss_named_table(struct dps_walk *walk, struct dps_slice name)
{
    name = dps_slice_take(dps_unquote(name), 200);
    if (!walk->state.bridge->dump->tables.keys.n) {
        dps_walk_say(walk, DPS_STEP_DOUBT,
                     "it goes to table %.*s, but the flows have the numbers of their tables",
                     DPS_SLICE_ARGS(name));
        return;
    }
    const uint32_t caller = walk->lookup;
    char *text = dps_walk_alloc(walk, name.len + 1);
    if (!text)
        return;
    memcpy(text, name.at, name.len);
    text[name.len] = '\0';
    add_lookup(walk, DPS_FIRST_NAMED_TABLE, NULL)->text = text;
    add_doubts(walk, DPS_NO_ID, &(struct dps_lookup){ 0 });
    walk->lookup = caller;
}
