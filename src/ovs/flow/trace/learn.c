/* The action learn.  A trace adds no flow, so the packet's way is in doubt wherever a flow that it
 * has caused might take it. */
#include "ovs/flow/parse/pair.h"
#include "ovs/flow/trace/walk.h"

#define MOST_LEARNED_FLOWS 64

/* Reads FIELD, FIELD=FIELD or FIELD=VALUE.  What is not understood stays unknown in 'match', as do
 * the arguments that are no conditions. */
static void add_condition(struct dps_packet *match, const struct dps_walk *walk,
                          const struct dps_kv *pair)
{
    struct dps_subfield field, source;
    struct dps_match value = { 0 };
    if (!dps_read_subfield(pair->key, &field) || field.at / 64 >= DPS_SLOT_TUN_OPTIONS)
        return;
    if (dps_read_subfield(pair->value.len ? pair->value : pair->key, &source)) {
        struct dps_masked bits;
        dps_packet_read(&walk->state.packet, source, &bits);
        dps_packet_write(match, field, &bits);
    } else if (dps_read_field(field, pair->value, &walk->state.bridge->port_reader, &value)) {
        dps_packet_apply(match, dps_match_terms(&value));
    }
}

void dps_walk_learn(struct dps_walk *walk, const struct dps_action *action)
{
    struct dps_bridge *bridge = walk->state.bridge;
    struct dps_packet *match = dps_walk_alloc(walk, sizeof *match);
    if (!match)
        return;
    match->n_options = 0;
    match->overflowed = false;
    dps_packet_forget(match, DPS_NO_SLOT, DPS_SLOT_TUN_OPTIONS);
    struct dps_slice rest = action->learn.arguments;
    for (struct dps_kv pair; dps_kv_next(&rest, &pair);)
        add_condition(match, walk, &pair);

    uint32_t table = dps_dump_resolve_table(bridge->dump, action->learn.table, walk->table);
    if (walk->learned.n < MOST_LEARNED_FLOWS)
        walk->failed |=
            !dps_array_push(&walk->learned, (struct dps_learned_flow){ bridge, table, match });
    else
        dps_walk_give_up(walk, DPS_STEP_DOUBT, "it learns more than the limit of %d flows",
                         MOST_LEARNED_FLOWS);
    dps_walk_say(walk, DPS_STEP_REMARK, "learn adds a flow to table %.*s",
                 DPS_SLICE_ARGS(dps_slice_take(action->learn.table.text, 200)));
    if (action->learn.result.bits)
        dps_packet_write(&walk->state.packet, action->learn.result,
                         &(struct dps_masked){ .bits = action->learn.result.bits });
}

static bool may_match(const struct dps_packet *match, const struct dps_packet *packet)
{
    /* A resubmit may look the packet up as if it came from another port. */
    for (size_t i = DPS_SLOT_IN_PORT + 1; i < DPS_COUNT(match->slots); i++) {
        struct dps_packet_slot wanted = match->slots[i], own = packet->slots[i];
        if ((wanted.value ^ own.value) & ~wanted.unknown & ~own.unknown)
            return false;
    }
    return true;
}

bool dps_walk_meets_learned_flow(const struct dps_walk *walk, uint32_t table)
{
    DPS_EACH (learned, &walk->learned) {
        if (learned->bridge == walk->state.bridge && learned->table == table &&
            may_match(learned->match, &walk->state.packet))
            return true;
    }
    return false;
}
