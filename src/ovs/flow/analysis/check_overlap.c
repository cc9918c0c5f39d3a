/* Decides whether two rules of one priority share packets.  check_overlap_search.c finds the pairs
 * that are worth asking about. */
#include "ovs/flow/analysis/canonical_actions.h"
#include "ovs/flow/analysis/check_rules.h"

/* The steps that one pair costs, besides those of the searches among the higher rules. */
#define STEPS_OF_TRY 20

/* To prove that rules of arbitrary masks leave no gap can take exponential time.  After so many
 * packets, an overlap counts as only possible. */
#define MOST_PACKETS_TRIED 40

/* The search for a packet of an overlap that passes all higher rules. */
struct gap_search {
    const struct dps_rule_tree *tree;
    uint16_t priority;
    unsigned n_tried;
};

/* Sets 'both' to the packets that 'a' and 'b', which overlap, match.  False if there is no room. */
static bool intersect(struct dps_terms a, struct dps_terms b, struct dps_match *both)
{
    both->n = a.n;
    memcpy(both->terms, a.at, a.n * sizeof *a.at);
    bool fits = true;
    DPS_EACH (term, &b)
        fits &= dps_match_set_term(both, *term);
    return fits;
}

/* Whether 'match' wants a value other than 0 in a slot from 'first' on and before 'end'. */
static bool needs(const struct dps_match *match, enum dps_slot first, enum dps_slot end)
{
    for (const struct dps_match_term *term = match->terms; term < match->terms + match->n; term++) {
        if (term->value && term->slot >= first && term->slot < end)
            return true;
    }
    return false;
}

/* The constraints on ct_state are those of ovs-fields(7). */
static bool is_possible_state(const struct dps_match *match)
{
    struct dps_match_term state = dps_match_get(match, DPS_SLOT_CT_STATE);
    if (state.mask & ~state.value & DPS_CT_TRK)
        return !state.value && !needs(match, DPS_FIRST_CT_SLOT, DPS_FIRST_HEADER_SLOT);
    if (state.value & DPS_CT_INV)
        return !(state.value & ~(uint64_t)(DPS_CT_INV | DPS_CT_TRK)) &&
               !needs(match, DPS_SLOT_CT_MARK, DPS_SLOT_CT_IP_PROTO);
    return !(state.value & DPS_CT_NEW && state.value & (DPS_CT_EST | DPS_CT_RPL));
}

/* Whether any real packet satisfies 'match'.  Some fields exclude each other, though they share no
 * bits. */
static bool is_possible(const struct dps_match *match)
{
    /* Unless told otherwise, a bridge hides the ports of a first fragment too. */
    if (dps_match_get(match, DPS_SLOT_IP_FRAG).value &&
        (dps_match_get(match, DPS_SLOT_TP_SRC).value ||
         dps_match_get(match, DPS_SLOT_TP_DST).value ||
         dps_match_get(match, DPS_SLOT_TCP_FLAGS).value))
        return false;
    if (needs(match, DPS_SLOT_TUN_IPV6_SRC, DPS_SLOT_TUN_HEADER) &&
        needs(match, DPS_SLOT_TUN_SRC, DPS_SLOT_TUN_IPV6_SRC))
        return false;
    return is_possible_state(match);
}

/* A bit that 'rule' matches and 'packets' wildcard, set to 1.  Its mask is 0 if there is none. */
static struct dps_match_term choose_open_bit(struct dps_terms packets, struct dps_terms rule)
{
    struct dps_match_term bit = { 0 };
    for (const struct dps_match_term *term = rule.at; term < rule.at + rule.n; term++) {
        uint64_t open = term->mask & ~dps_terms_at(packets, term->slot).mask;
        if (!open)
            continue;
        uint64_t highest = UINT64_C(1) << (63 - __builtin_clzll(open));
        bit = (struct dps_match_term){ term->slot, highest, highest };
    }
    return bit;
}

/* Whether one of 'packets' passes all higher rules.  It tries the packet that has 0 in all
 * wildcarded bits.  If a rule takes that one, only a 1 in a bit of that rule can escape it, so the
 * search goes on with each such bit in turn. */
static bool has_gap(struct gap_search *search, struct dps_match packets)
{
    search->n_tried++;
    const struct dps_check_rule *rule =
        dps_rule_tree_lookup(search->tree, dps_match_terms(&packets), search->priority);
    if (!rule)
        return is_possible(&packets);
    while (search->n_tried < MOST_PACKETS_TRIED) {
        struct dps_match_term bit = choose_open_bit(dps_match_terms(&packets), rule->match);
        if (!bit.mask || !dps_match_set_term(&packets, bit))
            return false;
        if (has_gap(search, packets))
            return true;
        bit.value = 0;
        dps_match_set_term(&packets, bit);
    }
    return false;
}

/* Sets the wildcarded bits of a field to those of 'value'.  False if there is no room. */
static bool fill_field(struct dps_match *packets, enum dps_slot slot, uint64_t value)
{
    uint64_t open = ~dps_match_get(packets, slot).mask;
    return dps_match_set_term(packets, (struct dps_match_term){ slot, value & open, open });
}

/* Whether a packet of 'overlap' passes all rules above 'priority'.  In the fields of which not
 * every value exists, only the usual ones are tried. */
static bool is_reached(const struct dps_rule_tree *tree, const struct dps_match *overlap,
                       uint16_t priority)
{
    static const uint8_t states[] = { 0, DPS_CT_TRK | DPS_CT_NEW, DPS_CT_TRK | DPS_CT_EST,
                                      DPS_CT_TRK | DPS_CT_INV };
    struct gap_search search = { tree, priority };
    for (size_t i = 0; i < DPS_COUNT(states) && search.n_tried < MOST_PACKETS_TRIED; i++) {
        struct dps_match packets = *overlap;
        if (fill_field(&packets, DPS_SLOT_CT_STATE, states[i]) && is_possible_state(&packets) &&
            fill_field(&packets, DPS_SLOT_PACKET_TYPE, 0) &&
            fill_field(&packets, DPS_SLOT_VLAN_TCI, 0) &&
            fill_field(&packets, DPS_SLOT_IP_FRAG, 0) &&
            fill_field(&packets, DPS_SLOT_CONJ_ID, 0) && has_gap(&search, packets))
            return true;
    }
    return false;
}

bool dps_slot_is_state(uint64_t slot)
{
    return slot >= DPS_FIRST_PIPELINE_SLOT && slot < DPS_FIRST_HEADER_SLOT;
}

static bool matches_all_bits_of(struct dps_terms match, struct dps_terms other)
{
    for (size_t i = 0; i < other.n; i++) {
        if (other.at[i].mask & ~dps_terms_at(match, other.at[i].slot).mask)
            return false;
    }
    return true;
}

/* Earlier tables may ensure that one state never comes with another, or with some header, as OVN's
 * do with the bits of reg0.  That prevents no overlap if one rule matches all bits that the other
 * does. */
bool dps_overlap_is_conclusive(const struct dps_check_rule *a, const struct dps_check_rule *b)
{
    return a->state_mask_id == b->state_mask_id || matches_all_bits_of(a->match, b->match) ||
           matches_all_bits_of(b->match, a->match);
}

void dps_try_overlap(const struct dps_rule_tree *tree, struct dps_check_rule *rule,
                     const struct dps_check_rule *other)
{
    struct dps_match both;
    if (dps_references_may_agree(rule->references, other->references) ||
        !dps_budget_spend(tree->budget, STEPS_OF_TRY) ||
        !intersect(rule->match, other->match, &both) || !is_possible(&both))
        return;
    uint16_t priority = rule->flow->priority;
    if (dps_rule_tree_find_cover(tree, dps_match_terms(&both), priority))
        return;
    bool is_certain = dps_overlap_is_conclusive(rule, other) && is_reached(tree, &both, priority);
    if (dps_budget_is_spent(tree->budget) || (rule->overlapping && !is_certain))
        return;
    rule->overlapping = other;
    rule->overlap_is_certain = is_certain;
}
