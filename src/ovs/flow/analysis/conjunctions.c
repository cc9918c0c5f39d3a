#include "ovs/flow/analysis/conjunctions.h"

#include "ovs/flow/model/match.h"

/* Most flows have no part in a conjunction, and this saves decoding them.  Hardly any other word
 * has a j, and one letter is found much sooner than a word. */
static bool may_have(const struct dps_flow *flow, struct dps_slice text, const char *word)
{
    return flow->has_odd_keys || (dps_slice_chr(text, 'j') && dps_slice_find(text, word));
}

bool dps_conjunctions_add(struct dps_conjunctions *conjunctions, const struct dps_flow *flow)
{
    if (!may_have(flow, dps_flow_match(flow), "conj_id"))
        return true;
    struct dps_match match;
    dps_match_read(&match, flow, NULL, NULL);
    struct dps_match_term id = dps_match_get(&match, DPS_SLOT_CONJ_ID);
    const uint32_t key[] = { flow->table, (uint32_t)id.value };
    return !id.mask || dps_map_add(&conjunctions->flows, DPS_BYTES_OF(key), flow);
}

void dps_conjunctions_free(struct dps_conjunctions *conjunctions)
{
    dps_map_free(&conjunctions->flows);
}

bool dps_clause_read(struct dps_clause_reader *reader, const struct dps_conjunctions *conjunctions,
                     const struct dps_flow *flow)
{
    reader->targets.n = 0;
    if (!may_have(flow, dps_flow_actions(flow), "conjunction"))
        return false;
    dps_arena_clear(&reader->decoder.arena);
    struct dps_actions actions = dps_decode_actions(&reader->decoder, flow);
    DPS_EACH (action, &actions) {
        if (action->type != DPS_ACTION_CONJUNCTION || action->is_garbled)
            continue;
        const uint32_t key[] = { flow->table, action->conjunction.id };
        const struct dps_flow **target = dps_map_find(&conjunctions->flows, DPS_BYTES_OF(key));
        reader->decoder.failed |= target && !dps_array_push(&reader->targets, *target);
    }
    return dps_is_clause(actions);
}

void dps_clause_reader_free(struct dps_clause_reader *reader)
{
    dps_array_free(&reader->targets);
    dps_action_decoder_free(&reader->decoder);
}
